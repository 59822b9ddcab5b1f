package grampus.soak;

import grampus.harness.BucketRequest.Kind;
import grampus.harness.Layout;
import grampus.harness.Meter;
import grampus.harness.Rows;
import grampus.harness.Traffic;
import java.io.IOException;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.apache.hadoop.hbase.HConstants;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;

/** Writes to a bucket are quick and take few PUTs, and without writes there are none. */
final class BucketWrites {
  private static final int MOST_PUTS_PER_SECOND = 100;
  private static final Layout ONE_CELL = new Layout(1, 100);
  private static final int WRITERS = 256;
  private static final Duration WRITING = Duration.ofSeconds(5);
  private static final int LONE_PUTS = 101;
  private static final int BATCH_ROWS = 1000;
  /** Enough that each region flushes during the load. */
  private static final int LOAD_ROWS = 500_000;
  private static final int LOAD_REGIONS = 4;
  private static final int WARM_UP_ROWS = 100_000;
  private static final Duration SETTLING = Duration.ofSeconds(2);
  private static final Duration WATCH = Duration.ofSeconds(10);

  private BucketWrites() {}

  static void puts(Bucket bucket) throws IOException {
    try (Subject subject = bucket.subject(); Table table = subject.table()) {
      subject.create(HConstants.FOREVER, null);
      AtomicInteger rows = new AtomicInteger();
      // For the client's JIT.
      putFromManyThreads(subject, rows);

      bucket.proxy().resetTraffic();
      double rate = putFromManyThreads(subject, rows);
      Traffic traffic = bucket.proxy().traffic();
      bucket.verdict().atLeast(WRITERS + " writers of one 100-byte cell, puts/s", rate, 4000);
      judgePuts(bucket, traffic);

      double[] millis = new double[LONE_PUTS];
      for (int i = 0; i < LONE_PUTS; i++) {
        long start = System.nanoTime();
        table.put(ONE_CELL.put(rows.getAndIncrement()));
        millis[i] = 1e3 * Bucket.secondsSince(start);
      }
      Verdict.note("median lone put: %.1f ms", Bucket.median(millis));
      bucket.verdict().under("median lone put, round trips", Bucket.median(millis) / bucket.roundTripMillis(), 1.5);
      Rows.scan(table, new Scan(), IntStream.range(0, rows.get()), ONE_CELL::verify);
    }
  }

  static void batches(Bucket bucket) throws IOException {
    // On the bucket, so that the proxy is compiled too.
    try (Subject warmUp = bucket.subject()) {
      load(bucket, "warm-up", warmUp, WARM_UP_ROWS);
    }
    double onDirectory;
    try (Subject subject = new Subject()) {
      onDirectory = load(bucket, "directory", subject, LOAD_ROWS);
      subject.verify(IntStream.range(0, LOAD_ROWS));
    }
    try (Subject subject = bucket.subject()) {
      double onBucket = load(bucket, "bucket", subject, LOAD_ROWS);
      Traffic traffic = bucket.proxy().traffic();
      bucket.verdict().atLeast("batched load, % of its speed on a directory", 100 * onBucket / onDirectory, 70);
      judgePuts(bucket, traffic);
      subject.verify(IntStream.range(0, LOAD_ROWS));
    }
  }

  static void idle(Bucket bucket) throws IOException, InterruptedException {
    try (Subject subject = bucket.subject()) {
      subject.create(HConstants.FOREVER, null);
      subject.load(0, BATCH_ROWS, BATCH_ROWS);
      Thread.sleep(SETTLING.toMillis());
      bucket.proxy().resetTraffic();
      Thread.sleep(WATCH.toMillis());
      Traffic traffic = bucket.proxy().traffic();
      Verdict.note("requests in %.0f s: %s", traffic.seconds(), traffic);
      bucket.verdict().atMost("PUTs when idle", traffic.count(Kind.PUT), 0);
      bucket.verdict().atMost("requests/s when idle", traffic.requests().size() / traffic.seconds(), 1);
      subject.verify(IntStream.range(0, BATCH_ROWS));
    }
  }

  /** Goes on from so many rows, one a call, and returns the rows per second. */
  private static double putFromManyThreads(Subject subject, AtomicInteger rows) throws IOException {
    int before = rows.get();
    long start = System.nanoTime();
    subject.inBatches(WRITERS, 1, 0, WRITERS, (table, writer) -> {
      while (System.nanoTime() - start < WRITING.toNanos()) {
        table.put(ONE_CELL.put(rows.getAndIncrement()));
      }
    });
    return (rows.get() - before) / Bucket.secondsSince(start);
  }

  /** Returns the rows per second, and leaves the proxy with the load's traffic alone. */
  private static double load(Bucket bucket, String name, Subject subject, int rows) throws IOException {
    subject.createSplit(LOAD_REGIONS, rows);
    Meter[] meters = {subject.meter(), bucket.proxy().minioMeter(), new Meter(ProcessHandle.current().pid())};
    long[] before = {meters[0].cpuNanos(), meters[1].cpuNanos(), meters[2].cpuNanos()};
    bucket.proxy().resetTraffic();
    long start = System.nanoTime();
    subject.inBatches(bucket.options().batchThreads(), BATCH_ROWS, 0, rows,
        (table, numbers) -> table.put(Rows.puts(numbers.map(n -> Rows.scatter(n, rows)))));
    double seconds = Bucket.secondsSince(start);
    Verdict.note("%s: %,.0f rows/s for %.1f s; CPU seconds: server %.1f, MinIO %.1f, client and proxy %.1f", name,
        rows / seconds, seconds, (meters[0].cpuNanos() - before[0]) / 1e9, (meters[1].cpuNanos() - before[1]) / 1e9,
        (meters[2].cpuNanos() - before[2]) / 1e9);
    return rows / seconds;
  }

  private static void judgePuts(Bucket bucket, Traffic traffic) {
    Verdict.note("%.1f PUTs/s on average: %s", traffic.count(Kind.PUT) / traffic.seconds(), traffic);
    bucket.verdict().atMost("PUTs in the busiest second", traffic.mostPutsInASecond(), MOST_PUTS_PER_SECOND);
  }
}
