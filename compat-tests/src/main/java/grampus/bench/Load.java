package grampus.bench;

import grampus.harness.Rows;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.IntUnaryOperator;
import org.apache.hadoop.hbase.client.Delete;
import org.apache.hadoop.hbase.client.Durability;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Table;

/** Writes every row once, in batches, from one thread, and flushes them. */
final class Load implements Job {
  private static final int BATCH_BYTES = 1_000 * Rows.STORED_BYTES;
  /** Fits the fixture's flush size on either server. */
  private static final int FILE_BYTES = 200 * BATCH_BYTES;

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
    return prepare(fixture, FILE_BYTES / fixture.shape().rowBytes());
  }

  /** Out of order. */
  static Job prepare(Fixture fixture, int rowsPerFile) throws IOException {
    return prepare(fixture, rowsPerFile, n -> Rows.scatter(n, fixture.rows()));
  }

  static Job prepare(Fixture fixture, int rowsPerFile, IntUnaryOperator order) throws IOException {
    fixture.makeEmpty();
    return new Load(fixture, rowsPerFile, order);
  }

  /** Brings an empty table to the fixture's shape by the quickest way: without the WAL, and in order if it can. */
  static void toShape(Fixture fixture, Table table) throws IOException {
    Shape shape = fixture.shape();
    int rows = fixture.rows();
    Load load = shape.files() == 1 ? new Load(fixture, FILE_BYTES / shape.rowBytes(), n -> n)
        : new Load(fixture, (rows - 1) / Math.max(1, shape.files()) + 1, n -> Rows.scatter(n, rows));
    while (!load.isOver(false)) {
      load.writeBatch(table, Durability.SKIP_WAL);
    }
    if (shape.markers() > 0) {
      for (int first = 0; first < rows; first += load.rowsPerBatch()) {
        List<Delete> deletes = new ArrayList<>();
        for (int row = first; row < Math.min(rows, first + load.rowsPerBatch()); row++) {
          deletes.addAll(shape.deletes(row));
        }
        table.delete(deletes);
      }
      fixture.flush();
    }
  }

  @Override
  public int call(Table table, int thread, SplittableRandom random) throws IOException {
    return writeBatch(table, Durability.USE_DEFAULT);
  }

  private int writeBatch(Table table, Durability durability) throws IOException {
    int flushAt = Math.min(fixture.rows(), written - written % rowsPerFile + rowsPerFile);
    int count = Math.min(rowsPerBatch(), flushAt - written);
    List<Put> puts = new ArrayList<>();
    for (int n = written; n < written + count; n++) {
      puts.addAll(fixture.shape().puts(order.applyAsInt(n)));
    }
    puts.forEach(put -> put.setDurability(durability));
    table.put(puts);
    written += count;
    if (written == flushAt && fixture.shape().files() > 0) {
      fixture.flush();
    }
    return count;
  }

  private int rowsPerBatch() {
    return Math.max(1, BATCH_BYTES / fixture.shape().rowBytes());
  }

  @Override
  public boolean isOver(boolean timeIsUp) {
    return written == fixture.rows();
  }

  @Override
  public void verify(Table table) throws IOException {
    fixture.verifyAll(table);
  }
}
