package grampus.harness;

import java.util.Random;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.CellUtil;
import org.apache.hadoop.hbase.HConstants;
import org.apache.hadoop.hbase.KeyValue;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.util.Bytes;

/** The cells of one of {@link Rows}: how many, and how long. A value of any length is noise and then its edition. */
public record Layout(int columns, int valueBytes) {
  public static final int MAX_VALUE_BYTES = 1_000_000;
  private static final int NOISE_OFFSET_BITS = 16;
  private static final byte[] NOISE = new byte[(1 << NOISE_OFFSET_BITS) + MAX_VALUE_BYTES];

  static {
    new Random(1).nextBytes(NOISE);
  }

  /** Of a row's cells as {@code KeyValue}s. */
  public int storedBytes() {
    return columns * (int) KeyValue.getKeyValueDataStructureSize(Rows.key(0).length, Rows.FAMILY.length,
        Rows.qualifier(0).length, valueBytes);
  }

  public byte[] value(int row, int column, int edition) {
    byte[] value = new byte[valueBytes];
    System.arraycopy(NOISE, noiseOffset(row, column, edition), value, 0, noiseBytes());
    Bytes.putInt(value, noiseBytes(), edition);
    return value;
  }

  public Put put(int row) {
    return put(Rows.key(row), row, 0, HConstants.LATEST_TIMESTAMP);
  }

  /** An edition of a row's values, under any key. */
  public Put put(byte[] key, int row, int edition, long timestamp) {
    Put put = new Put(key, timestamp);
    for (int column = 0; column < columns; column++) {
      put.addColumn(Rows.FAMILY, Rows.qualifier(column), value(row, column, edition));
    }
    return put;
  }

  /** Requires a whole row, at edition 0. */
  public void verify(Result result, int row) {
    verify(result, row, 0, columns);
  }

  /** Requires exactly these columns of a row, at edition 0. */
  public void verify(Result result, int row, int firstColumn, int count) {
    Cell[] cells = Rows.cells(result, row, count);
    for (int i = 0; i < count; i++) {
      Rows.require(edition(cells[i], row, firstColumn + i) == 0, "another edition", cells[i]);
    }
  }

  /** Requires an intact value of this column, and returns its edition. */
  public int edition(Cell cell, int row, int column) {
    Rows.require(CellUtil.matchingColumn(cell, Rows.FAMILY, Rows.qualifier(column)), "an unexpected column", cell);
    Rows.require(cell.getValueLength() == valueBytes, "a value of another length", cell);
    int edition = Bytes.toInt(cell.getValueArray(), cell.getValueOffset() + noiseBytes());
    Rows.require(Bytes.equals(cell.getValueArray(), cell.getValueOffset(), noiseBytes(), NOISE,
        noiseOffset(row, column, edition), noiseBytes()), "a value that was never written", cell);
    return edition;
  }

  private int noiseBytes() {
    return valueBytes - Integer.BYTES;
  }

  private static int noiseOffset(int row, int column, int edition) {
    long goldenRatio = 0x9E3779B97F4A7C15L;
    long hash = (((long) row * Rows.WIDE_COLUMNS + column) * 31 + edition) * goldenRatio;
    return (int) (hash >>> (Long.SIZE - NOISE_OFFSET_BITS));
  }
}
