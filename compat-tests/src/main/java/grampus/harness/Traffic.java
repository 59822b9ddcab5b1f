package grampus.harness;

import grampus.harness.BucketRequest.Kind;
import java.time.Duration;
import java.util.List;
import java.util.TreeMap;
import java.util.stream.Collectors;

/** The requests that reached a {@link BucketProxy} in so many seconds. */
public record Traffic(List<BucketRequest> requests, double seconds) {
  public long count(Kind kind) {
    return requests.stream().filter(request -> request.kind() == kind).count();
  }

  public long dataReads() {
    return requests.stream().filter(BucketRequest::readsData).count();
  }

  /** Without hedges and retries. */
  public long distinctDataReads() {
    return requests.stream().filter(BucketRequest::readsData).map(BucketRequest::extent).distinct().count();
  }

  /** In any second, wherever it starts. */
  public int mostPutsInASecond() {
    long[] times = requests.stream().filter(request -> request.kind() == Kind.PUT)
        .mapToLong(BucketRequest::arrivalNanos).sorted().toArray();
    int most = 0;
    int first = 0;
    for (int last = 0; last < times.length; last++) {
      while (times[last] - times[first] >= Duration.ofSeconds(1).toNanos()) {
        first++;
      }
      most = Math.max(most, last - first + 1);
    }
    return most;
  }

  /** Counts by kind and top folder. */
  @Override
  public String toString() {
    return requests.stream().collect(Collectors.groupingBy(request -> (request.kind() + " " + request.folder()).trim(),
        TreeMap::new, Collectors.counting())).toString();
  }
}
