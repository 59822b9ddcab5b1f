package grampus.bench;

import java.io.IOException;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import org.apache.hadoop.hbase.client.Table;

/** Writes every row once, in batches and out of order, from one thread, and flushes them. */
final class Load implements Job {
  private static final int ROWS_PER_BATCH = 1_000;
  /** Fits the fixture's flush size on either server. */
  private static final int ROWS_PER_FILE = 200 * ROWS_PER_BATCH;

  private final Fixture fixture;
  private int written;

  private Load(Fixture fixture) {
    this.fixture = fixture;
  }

  static Job prepare(Fixture fixture) throws IOException {
    fixture.makeEmpty();
    return new Load(fixture);
  }

  @Override
  public int call(Table table, int thread, SplittableRandom random) throws IOException {
    int count = Math.min(ROWS_PER_BATCH, fixture.rows() - written);
    table.put(IntStream.range(written, written + count)
        .mapToObj(n -> Rows.put(Rows.scatter(n, fixture.rows()), Rows.COLUMNS)).toList());
    written += count;
    if (written % ROWS_PER_FILE == 0 || written == fixture.rows()) {
      fixture.flush();
    }
    return count;
  }

  @Override
  public boolean isOver(boolean timeIsUp) {
    return written == fixture.rows();
  }

  /** This also fills the block cache. */
  @Override
  public void verify(Table table) throws IOException {
    Reads.verifyAllRows(table, written);
  }
}
