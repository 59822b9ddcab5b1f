package grampus.bench;

import java.io.IOException;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.stream.LongStream;
import org.apache.hadoop.hbase.client.Table;

/** Makes a job's next call when its last is answered, until the job is over. It makes at least one. */
final class Caller {
  private final Job job;
  private final int number;
  private final SplittableRandom random;
  private final long deadline;
  private final LongStream.Builder latencyNanos = LongStream.builder();
  private long operations;

  Caller(Job job, int number, SplittableRandom random, long deadline) {
    this.job = job;
    this.number = number;
    this.random = random;
    this.deadline = deadline;
  }

  /** On this thread. */
  void run(Fixture fixture) throws IOException {
    try (Table table = fixture.table()) {
      long start;
      do {
        start = System.nanoTime();
      } while (goesOnAfter(start, job.call(table, number, random)));
    }
  }

  /** On the client's threads: each answer starts the next call. */
  CompletableFuture<Void> start(Client client) {
    CompletableFuture<Void> end = new CompletableFuture<>();
    call(client, end);
    return end;
  }

  private void call(Client client, CompletableFuture<Void> end) {
    long start = System.nanoTime();
    try {
      ((Job.Either) job).start(client, number, random).whenComplete((count, failure) -> {
        if (failure != null) {
          end.completeExceptionally(failure);
        } else if (goesOnAfter(start, count)) {
          call(client, end);
        } else {
          end.complete(null);
        }
      });
    } catch (IOException | RuntimeException e) {
      end.completeExceptionally(e);
    }
  }

  private boolean goesOnAfter(long start, int count) {
    long now = System.nanoTime();
    latencyNanos.add(now - start);
    operations += count;
    return !job.isOver(now >= deadline);
  }

  long operations() {
    return operations;
  }

  LongStream latencyNanos() {
    return latencyNanos.build();
  }
}
