package grampus.bench;

import grampus.harness.Layout;
import grampus.harness.Rows;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;
import org.apache.hadoop.hbase.CompareOperator;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.filter.BinaryPrefixComparator;
import org.apache.hadoop.hbase.filter.ColumnRangeFilter;
import org.apache.hadoop.hbase.filter.Filter;
import org.apache.hadoop.hbase.filter.FilterList;
import org.apache.hadoop.hbase.filter.FirstKeyOnlyFilter;
import org.apache.hadoop.hbase.filter.FuzzyRowFilter;
import org.apache.hadoop.hbase.filter.KeyOnlyFilter;
import org.apache.hadoop.hbase.filter.MultiRowRangeFilter;
import org.apache.hadoop.hbase.filter.MultiRowRangeFilter.RowRange;
import org.apache.hadoop.hbase.filter.PrefixFilter;
import org.apache.hadoop.hbase.filter.RegexStringComparator;
import org.apache.hadoop.hbase.filter.RowFilter;
import org.apache.hadoop.hbase.filter.SingleColumnValueFilter;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hadoop.hbase.util.Pair;

/** The jobs that read through a filter. */
final class Filtered {
  private static final int RANGES = 10;
  private static final int RANGE_ROWS = Reads.SHORT_SCAN_ROWS / RANGES;
  private static final int SLICE_COLUMNS = 100;

  private Filtered() {}

  /** Keeps about one row in a hundred, by the value of a column in its middle. */
  static Job byValue(Fixture fixture) throws IOException {
    Layout layout = fixture.shape().layout();
    int column = layout.columns() / 2;
    byte bound = 3;
    Filter filter = new SingleColumnValueFilter(Rows.FAMILY, Rows.qualifier(column), CompareOperator.LESS,
        new BinaryPrefixComparator(new byte[] {bound}));
    return wholeTable(fixture, filter, row -> Byte.compareUnsigned(layout.value(row, column, 0)[0], bound) < 0);
  }

  static Job byRegex(Fixture fixture) throws IOException {
    Filter filter = new RowFilter(CompareOperator.EQUAL, new RegexStringComparator("^row\\d*[0-4][13]7$"));
    return wholeTable(fixture, filter, row -> row % 1_000 < 500 && (row % 100 == 17 || row % 100 == 37));
  }

  /** Fixes all of the key but the digits before its last two. */
  static Job fuzzy(Fixture fixture) throws IOException {
    byte[] key = Rows.key(42);
    byte[] isFree = new byte[key.length];
    Arrays.fill(isFree, "row".length(), key.length - 2, (byte) 1);
    return wholeTable(fixture, new FuzzyRowFilter(List.of(Pair.newPair(key, isFree))), row -> row % 100 == 42);
  }

  private static Job wholeTable(Fixture fixture, Filter filter, IntPredicate keeps) throws IOException {
    fixture.makeLoaded();
    int[] kept = IntStream.range(0, fixture.rows()).filter(keeps).toArray();
    return (table, thread, random) -> {
      Rows.scan(table, new Scan().setFilter(filter), IntStream.of(kept), fixture.shape().layout()::verify);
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

  /** The ten rows that differ only in their last digit. The scan starts at them, and the filter ends it. */
  static Job byPrefix(Fixture fixture) throws IOException {
    fixture.makeLoaded();
    return (table, thread, random) -> {
      int first = 10 * random.nextInt(fixture.rows() / 10);
      byte[] key = Rows.key(first);
      byte[] prefix = Bytes.head(key, key.length - 1);
      Rows.scan(table, new Scan().withStartRow(prefix).setFilter(new PrefixFilter(prefix)),
          IntStream.range(first, first + 10), fixture.shape().layout()::verify);
      return 1;
    };
  }

  /** A few rows from each tenth of the table. */
  static Job byRanges(Fixture fixture) throws IOException {
    fixture.makeLoaded();
    int stride = fixture.rows() / RANGES;
    return (table, thread, random) -> {
      int[] firsts = IntStream.range(0, RANGES).map(i -> i * stride + random.nextInt(stride - RANGE_ROWS + 1))
          .toArray();
      // The filter sorts its list in place.
      Filter filter = new MultiRowRangeFilter(new ArrayList<>(IntStream.of(firsts)
          .mapToObj(first -> new RowRange(Rows.key(first), true, Rows.key(first + RANGE_ROWS), false)).toList()));
      Rows.scan(table, new Scan().setFilter(filter),
          IntStream.of(firsts).flatMap(first -> IntStream.range(first, first + RANGE_ROWS)),
          fixture.shape().layout()::verify);
      return 1;
    };
  }

  static Job columnSlice(Fixture fixture) throws IOException {
    fixture.makeLoaded();
    Layout layout = fixture.shape().layout();
    return (table, thread, random) -> {
      int row = random.nextInt(fixture.rows());
      int first = random.nextInt(layout.columns() - SLICE_COLUMNS);
      Filter slice = new ColumnRangeFilter(Rows.qualifier(first), true, Rows.qualifier(first + SLICE_COLUMNS), false);
      layout.verify(table.get(new Get(Rows.key(row)).setFilter(slice)), row, first, SLICE_COLUMNS);
      return 1;
    };
  }
}
