package grampus.soak;

import grampus.harness.Rows;
import java.io.IOException;
import java.util.function.IntPredicate;

/** A new process with an empty disk soon serves a bucket of many regions. */
final class ColdStart {
  private static final int ROWS_PER_REGION = 10;
  /** The first row of each region is only in the WAL at the kill. */
  private static final IntPredicate UNFLUSHED = row -> row % ROWS_PER_REGION == 0;
  /** A scan would open the files one after another, at a round trip or more each. */
  private static final int READERS = 32;

  private ColdStart() {}

  static void run(Bucket bucket) throws IOException {
    int regions = bucket.options().regions();
    int rows = regions * ROWS_PER_REGION;
    try (Subject subject = bucket.subject()) {
      subject.createSplit(regions, rows);
      subject.inBatches(0, rows, (table, numbers) -> table.put(Rows.puts(numbers.filter(UNFLUSHED.negate()))));
      long flushed = subject.flush();
      Rows.require(flushed == regions, "not every region has a file", flushed);

      subject.stop();
      open(bucket, subject, rows, "a stop", 2);

      subject.inBatches(0, rows, (table, numbers) -> table.put(Rows.puts(numbers.filter(UNFLUSHED))));
      subject.server.kill();
      open(bucket, subject, rows, "kill -9", 6);
      subject.inBatches(READERS, 100, 0, rows, Rows::verifyGets);
    }
  }

  private static void open(Bucket bucket, Subject subject, int rows, String after, int limit) throws IOException {
    bucket.proxy().resetTraffic();
    bucket.verdict().under("from a start after " + after + " to the first get, s", Idle.secondsToOpen(subject, rows),
        limit);
    Verdict.note("its requests: %s", bucket.proxy().traffic());
  }
}
