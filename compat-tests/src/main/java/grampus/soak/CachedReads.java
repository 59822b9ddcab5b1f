package grampus.soak;

import grampus.harness.Rows;
import java.io.IOException;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.hadoop.hbase.client.Get;

/** Cached reads cost the server as little on a bucket as on a directory. */
final class CachedReads {
  private static final int ROWS = 40_000;
  private static final int GETS = 3000;
  private static final int MULTI_GET_ROWS = 20_000;
  private static final int ROUNDS = 15;

  private interface Reader {
    void read(Subject subject) throws IOException;
  }

  private record Read(String unit, int count, Reader reader) {
    double cpuMicros(Subject subject) throws IOException {
      long before = subject.meter().cpuNanos();
      reader.read(subject);
      return (subject.meter().cpuNanos() - before) / 1e3 / count;
    }
  }

  private static final List<Read> READS = List.of(new Read("get", GETS, CachedReads::get),
      new Read("multi-get row", MULTI_GET_ROWS, subject -> multiGet(subject, MULTI_GET_ROWS)),
      new Read("scanned row", ROWS, subject -> subject.verify(IntStream.range(0, ROWS))));

  private CachedReads() {}

  static void run(Bucket bucket) throws IOException {
    try (Subject onDirectory = new Subject(); Subject onBucket = bucket.subject()) {
      for (Subject subject : List.of(onDirectory, onBucket)) {
        subject.createSplit(2, ROWS);
        subject.load(0, ROWS, ROWS);
        subject.compact();
        multiGet(subject, ROWS);
        for (Read read : READS) {
          read.reader.read(subject);
        }
      }
      bucket.proxy().resetTraffic();
      for (Read read : READS) {
        compare(read, onDirectory, onBucket, bucket.verdict());
      }
      Verdict.note("requests meanwhile: %s", bucket.proxy().traffic());
    }
  }

  /** The host's speed drifts, so each ratio is of two neighbouring runs, and the two take turns to go first. */
  private static void compare(Read read, Subject onDirectory, Subject onBucket, Verdict verdict) throws IOException {
    double[] directory = new double[ROUNDS];
    double[] bucket = new double[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
      if (round % 2 == 0) {
        directory[round] = read.cpuMicros(onDirectory);
        bucket[round] = read.cpuMicros(onBucket);
      } else {
        bucket[round] = read.cpuMicros(onBucket);
        directory[round] = read.cpuMicros(onDirectory);
      }
    }
    Verdict.note("server CPU per cached %s: %.2f us on the bucket, %.2f us on a directory", read.unit,
        Bucket.median(bucket), Bucket.median(directory));
    verdict.atMost("CPU per cached " + read.unit + " over a directory's",
        Bucket.median(IntStream.range(0, ROUNDS).mapToDouble(i -> bucket[i] / directory[i]).toArray()), 1.1);
  }

  private static void get(Subject subject) throws IOException {
    subject.inBatches(4, GETS / 4, 0, GETS, (table, numbers) -> {
      for (int row : numbers.map(n -> Rows.scatter(n, ROWS)).toArray()) {
        Rows.verify(table.get(new Get(Rows.key(row))), row);
      }
    });
  }

  private static void multiGet(Subject subject, int rows) throws IOException {
    subject.inBatches(4, 100, 0, rows,
        (table, numbers) -> Rows.verifyGets(table, numbers.map(n -> Rows.scatter(n, ROWS))));
  }
}
