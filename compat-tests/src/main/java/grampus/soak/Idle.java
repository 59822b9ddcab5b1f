package grampus.soak;

import grampus.harness.Rows;
import java.io.IOException;
import java.time.Duration;
import java.util.stream.IntStream;
import org.apache.hadoop.hbase.client.Table;

/** Many regions, each with data, open quickly and then cost next to nothing. */
final class Idle {
  private static final int ROWS_PER_REGION = 10;
  /** Long enough to take in the server's periodic work. */
  private static final Duration WATCH = Duration.ofSeconds(30);

  private Idle() {}

  static void run(Soak.Options options, Verdict verdict) throws IOException, InterruptedException {
    int rows = options.regions() * ROWS_PER_REGION;
    try (Subject subject = new Subject()) {
      subject.createSplit(options.regions(), rows);
      subject.load(0, rows, rows);
      subject.verify(IntStream.range(0, rows));

      subject.server.kill();
      verdict.under("from a start after kill -9 to the first get, s", secondsToOpen(subject, rows), 1);
      subject.verify(IntStream.range(0, rows));
      subject.stop();
      verdict.under("from a start after a stop to the first get, s", secondsToOpen(subject, rows), 1);
      // Files are opened lazily, so the regions are weighed once all have been read.
      subject.verify(IntStream.range(0, rows));
      Verdict.note("%s", subject.shape());

      long cpu = subject.meter().cpuNanos();
      Thread.sleep(WATCH.toMillis());
      verdict.under("CPU when idle, % of a core", 100.0 * (subject.meter().cpuNanos() - cpu) / WATCH.toNanos(), 1);
      verdict.under("resident when idle, MB", subject.meter().residentMegabytes(), 100);
    }
  }

  /** From the launch of a server that is not running to its answer to a get of the last row. */
  static double secondsToOpen(Subject subject, int rows) throws IOException {
    long start = System.nanoTime();
    subject.start();
    try (Table table = subject.table()) {
      Rows.verifyGets(table, IntStream.of(rows - 1));
    }
    return (System.nanoTime() - start) / 1e9;
  }
}
