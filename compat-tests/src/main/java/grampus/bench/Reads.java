package grampus.bench;

import grampus.harness.Rows;
import java.io.IOException;
import java.util.stream.IntStream;
import org.apache.hadoop.hbase.CompareOperator;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.filter.BinaryPrefixComparator;
import org.apache.hadoop.hbase.filter.ColumnRangeFilter;
import org.apache.hadoop.hbase.filter.Filter;
import org.apache.hadoop.hbase.filter.FilterList;
import org.apache.hadoop.hbase.filter.FirstKeyOnlyFilter;
import org.apache.hadoop.hbase.filter.KeyOnlyFilter;
import org.apache.hadoop.hbase.filter.SingleColumnValueFilter;

/** The jobs that only read. Rows are picked uniformly, and every cell returned is verified. */
final class Reads {
  static final int SHORT_SCAN_ROWS = 50;
  private static final int MULTI_GET_ROWS = 100;
  private static final int WIDE_ROWS = 10;
  private static final int SLICE_COLUMNS = 100;

  private Reads() {}

  static Job get(Fixture fixture) throws IOException {
    fixture.makeLoaded();
    return (table, thread, random) -> {
      int row = random.nextInt(fixture.rows());
      Rows.verify(table.get(new Get(Rows.key(row))), row);
      return 1;
    };
  }

  static Job multiGet(Fixture fixture) throws IOException {
    fixture.makeLoaded();
    return (table, thread, random) -> {
      Rows.verifyGets(table, random.ints(MULTI_GET_ROWS, 0, fixture.rows()));
      return MULTI_GET_ROWS;
    };
  }

  static Job shortScan(Fixture fixture, boolean reversed) throws IOException {
    fixture.makeLoaded();
    int step = reversed ? -1 : 1;
    return (table, thread, random) -> {
      int lowest = random.nextInt(fixture.rows() - SHORT_SCAN_ROWS + 1);
      int first = reversed ? lowest + SHORT_SCAN_ROWS - 1 : lowest;
      Scan scan = new Scan().withStartRow(Rows.key(first)).setReversed(reversed).setLimit(SHORT_SCAN_ROWS);
      Rows.scan(table, scan, IntStream.range(0, SHORT_SCAN_ROWS).map(i -> first + i * step), Rows::verify);
      return 1;
    };
  }

  static Job fullScan(Fixture fixture) throws IOException {
    fixture.makeLoaded();
    return (table, thread, random) -> {
      Rows.verifyAll(table, fixture.rows());
      return fixture.rows();
    };
  }

  /** Keeps about one row in a hundred, by the value of a column in its middle. */
  static Job filteredScan(Fixture fixture) throws IOException {
    fixture.makeLoaded();
    int column = Rows.COLUMNS / 2;
    byte bound = 3;
    Filter filter = new SingleColumnValueFilter(Rows.FAMILY, Rows.qualifier(column), CompareOperator.LESS,
        new BinaryPrefixComparator(new byte[] {bound}));
    int[] kept = IntStream.range(0, fixture.rows())
        .filter(row -> Byte.compareUnsigned(Rows.value(row, column, 0)[0], bound) < 0).toArray();
    return (table, thread, random) -> {
      Rows.scan(table, new Scan().setFilter(filter), IntStream.of(kept), Rows::verify);
      return fixture.rows();
    };
  }

  static Job rowCount(Fixture fixture) throws IOException {
    fixture.makeLoaded();
    Filter filter = new FilterList(new FirstKeyOnlyFilter(), new KeyOnlyFilter());
    return (table, thread, random) -> {
      Rows.scan(table, new Scan().setFilter(filter), IntStream.range(0, fixture.rows()),
          (result, row) -> Rows.require(Rows.cells(result, row, 1)[0].getValueLength() == 0, "a value", result));
      return fixture.rows();
    };
  }

  static Job wideRowSlice(Fixture fixture) throws IOException {
    fixture.makeEmpty();
    try (Table table = fixture.table()) {
      for (int row = 0; row < WIDE_ROWS; row++) {
        table.put(Rows.put(row, Rows.WIDE_COLUMNS));
      }
      fixture.regions().flush();
      Rows.scan(table, new Scan(), IntStream.range(0, WIDE_ROWS),
          (result, row) -> Rows.verify(result, row, 0, Rows.WIDE_COLUMNS));
    }
    return (table, thread, random) -> {
      int row = random.nextInt(WIDE_ROWS);
      int first = random.nextInt(Rows.WIDE_COLUMNS - SLICE_COLUMNS);
      Filter slice = new ColumnRangeFilter(Rows.qualifier(first), true, Rows.qualifier(first + SLICE_COLUMNS), false);
      Rows.verify(table.get(new Get(Rows.key(row)).setFilter(slice)), row, first, SLICE_COLUMNS);
      return 1;
    };
  }
}
