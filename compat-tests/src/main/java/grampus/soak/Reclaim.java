package grampus.soak;

import grampus.harness.Rows;
import grampus.harness.Threads;
import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.function.IntPredicate;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.hadoop.hbase.HConstants;
import org.apache.hadoop.hbase.client.Delete;

/**
 * Space comes back unasked, on two servers side by side. All that a directory holds beyond the cells of its live rows
 * counts as not yet back: the WAL, markers and indexes too.
 */
final class Reclaim {
  private static final Duration LIMIT = Duration.ofMinutes(2);
  private static final double LEAST_PERCENT = 80;
  private static final int ONE_ROW_STAYS_IN = 10;

  private final Soak.Options options;
  private final Verdict verdict;
  private final int rows;

  private Reclaim(Soak.Options options, Verdict verdict) {
    this.options = options;
    this.verdict = verdict;
    rows = options.deadRows();
  }

  static void run(Soak.Options options, Verdict verdict) throws IOException {
    Reclaim reclaim = new Reclaim(options, verdict);
    try (Threads threads = new Threads(2)) {
      threads.forEach(List.<Threads.Task<Subject>>of(reclaim::expire, reclaim::delete), story -> {
        try (Subject subject = new Subject()) {
          story.run(subject);
        }
      });
    }
  }

  private void expire(Subject subject) throws IOException, InterruptedException {
    subject.create((int) options.ttl().toSeconds(), null);
    Instant firstExpiry = Instant.now().plus(options.ttl());
    subject.load(0, rows, rows);
    if (Instant.now().isAfter(firstExpiry)) {
      throw new IOException("rows expired before the load was over: raise --ttl");
    }
    Verdict.note("TTL: loaded, %s", subject.shape());
    Thread.sleep(options.ttl().toMillis());
    awaitSpace("TTL", subject, 0);
    subject.verify(IntStream.empty());
  }

  private void delete(Subject subject) throws IOException, InterruptedException {
    subject.create(HConstants.FOREVER, null);
    subject.load(0, rows, rows);
    Verdict.note("deletes: loaded, %s", subject.shape());
    IntPredicate stays = row -> row % ONE_ROW_STAYS_IN == 0;
    // The client removes from its list what it has deleted.
    subject.inBatches(0, rows, (table, numbers) -> table.delete(numbers.map(n -> Rows.scatter(n, rows))
        .filter(stays.negate()).mapToObj(row -> new Delete(Rows.key(row))).collect(Collectors.toList())));
    awaitSpace("deletes", subject, rows / ONE_ROW_STAYS_IN);
    subject.verify(IntStream.range(0, rows).filter(stays));
  }

  /** Makes no call meanwhile, since one could prompt the server. */
  private void awaitSpace(String name, Subject subject, long liveRows) throws IOException, InterruptedException {
    Instant death = Instant.now();
    Duration waited;
    double percent;
    do {
      Thread.sleep(1000);
      percent = 100 * (rows - (double) subject.bytes() / Rows.STORED_BYTES) / (rows - liveRows);
      waited = Duration.between(death, Instant.now());
    } while (percent < LEAST_PERCENT && waited.plusSeconds(1).compareTo(LIMIT) < 0);
    verdict.atLeast(name + ": % of the dead bytes back after " + waited.toSeconds() + " s", percent, LEAST_PERCENT);
    Verdict.note("%s: %s", name, subject.shape());
  }
}
