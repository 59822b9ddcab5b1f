package grampus.harness;

import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import java.util.PrimitiveIterator;
import java.util.function.ObjIntConsumer;
import java.util.stream.IntStream;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.ResultScanner;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.util.Bytes;

/**
 * The data. Every byte follows from a cell's row, column and edition, so answers are verified without being stored.
 *
 * <pre>
 * key   = | "row" | row number: 12 digits |
 * value = | 96 bytes of seeded noise | edition: i32 |     Edition 0 is the one first written.
 * </pre>
 *
 * <p>These rows have ten such values. {@link Layout} makes rows of other sizes.
 */
public final class Rows {
  public static final byte[] FAMILY = Bytes.toBytes("f");
  public static final int COLUMNS = 10;
  public static final int WIDE_COLUMNS = 10_000;

  private static final byte[] FIRST_KEY = Bytes.toBytes("row000000000000");
  private static final byte[][] QUALIFIERS = IntStream.range(0, WIDE_COLUMNS)
      .mapToObj(column -> Bytes.toBytes("%04d".formatted(column))).toArray(byte[][]::new);
  public static final Layout LAYOUT = new Layout(COLUMNS, 100);

  /** The cells of a row as {@code KeyValue}s, which is how a log or a plain file holds them. */
  public static final int STORED_BYTES = LAYOUT.storedBytes();

  private Rows() {}

  public static byte[] key(int row) {
    byte[] key = FIRST_KEY.clone();
    for (int rest = row, digit = key.length - 1; rest > 0; rest /= 10, digit--) {
      key[digit] = (byte) ('0' + rest % 10);
    }
    return key;
  }

  /** One of 256 keys between a row's and the next row's. */
  public static byte[] keyAfter(int row, int n) {
    return Bytes.add(key(row), new byte[] {(byte) n});
  }

  public static byte[] qualifier(int column) {
    return QUALIFIERS[column];
  }

  public static byte[] value(int row, int column, int edition) {
    return LAYOUT.value(row, column, edition);
  }

  public static Put put(int row, int columns) {
    return new Layout(columns, LAYOUT.valueBytes()).put(row);
  }

  public static List<Put> puts(IntStream rows) {
    return rows.mapToObj(row -> put(row, COLUMNS)).toList();
  }

  /** Visits each row below {@code rows} once, out of order, as {@code n} counts up to it. */
  public static int scatter(int n, int rows) {
    long primeAboveAnyCount = 2_654_435_761L;
    return (int) (n * primeAboveAnyCount % rows);
  }

  /** Requires a table to hold exactly the rows below this one. */
  public static void verifyAll(Table table, int rows) throws IOException {
    scan(table, new Scan(), IntStream.range(0, rows), Rows::verify);
  }

  /** Requires the scan to return exactly these rows. */
  public static void scan(Table table, Scan scan, IntStream rows, ObjIntConsumer<Result> verify) throws IOException {
    // By default HBase reopens its files as streams once a scan grows long, which gains nothing on cached data.
    try (ResultScanner scanner = table.getScanner(scan.setReadType(Scan.ReadType.PREAD))) {
      for (PrimitiveIterator.OfInt row = rows.iterator(); row.hasNext();) {
        verify.accept(scanner.next(), row.nextInt());
      }
      Result extra = scanner.next();
      require(extra == null, "a row too many", extra);
    }
  }

  /** Reads these rows in one call. */
  public static void verifyGets(Table table, IntStream numbers) throws IOException {
    int[] rows = numbers.toArray();
    Result[] results = table.get(IntStream.of(rows).mapToObj(row -> new Get(key(row))).toList());
    for (int i = 0; i < rows.length; i++) {
      verify(results[i], rows[i]);
    }
  }

  /** Requires a whole row, as first written. */
  public static void verify(Result result, int row) {
    LAYOUT.verify(result, row);
  }

  /** Requires a row's key and a number of cells, and returns them. */
  public static Cell[] cells(Result result, int row, int count) {
    if (result == null || result.size() != count || !Arrays.equals(result.getRow(), key(row))) {
      throw new IllegalStateException("wrong answer: not " + count + " cells of row " + row + " but " + result);
    }
    return result.rawCells();
  }

  public static void require(boolean right, String fault, Object answer) {
    if (!right) {
      throw new IllegalStateException("wrong answer: " + fault + ": " + answer);
    }
  }
}
