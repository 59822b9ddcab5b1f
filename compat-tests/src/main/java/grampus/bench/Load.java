package grampus.bench;

import grampus.harness.Rows;
import java.io.IOException;
import java.util.SplittableRandom;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;
import org.apache.hadoop.hbase.client.Table;

/** Writes every row once, in batches, from one thread, and flushes them. */
final class Load implements Job {
  private static final int ROWS_PER_BATCH = 1_000;
  /** Fits the fixture's flush size on either server. */
  private static final int ROWS_PER_FILE = 200 * ROWS_PER_BATCH;

  private final Fixture fixture;
  private final int rowsPerFile;
  private final IntUnaryOperator order;
  private int written;

  private Load(Fixture fixture, int rowsPerFile, IntUnaryOperator order) {
    this.fixture = fixture;
    this.rowsPerFile = rowsPerFile;
    this.order = order;
  }

  static Job prepare(Fixture fixture) throws IOException {
    return prepare(fixture, ROWS_PER_FILE);
  }

  /** Out of order. */
  static Job prepare(Fixture fixture, int rowsPerFile) throws IOException {
    return prepare(fixture, rowsPerFile, n -> Rows.scatter(n, fixture.rows()));
  }

  static Job prepare(Fixture fixture, int rowsPerFile, IntUnaryOperator order) throws IOException {
    fixture.makeEmpty();
    return new Load(fixture, rowsPerFile, order);
  }

  @Override
  public int call(Table table, int thread, SplittableRandom random) throws IOException {
    int flushAt = Math.min(fixture.rows(), written - written % rowsPerFile + rowsPerFile);
    int count = Math.min(ROWS_PER_BATCH, flushAt - written);
    table.put(Rows.puts(IntStream.range(written, written + count).map(order)));
    written += count;
    if (written == flushAt) {
      fixture.regions().flush();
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
    Rows.verifyAll(table, written);
  }
}
