package grampus.compat;

import static org.apache.hadoop.hbase.util.Bytes.toBytes;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BiConsumer;
import java.util.stream.Stream;
import org.apache.hadoop.hbase.CellUtil;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.Increment;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.util.Bytes;

/**
 * Writes rows whose cells all hold one rising number, and judges what is read. A row is torn if its cells differ, and
 * has stepped back if its number is below one that was acknowledged or read before.
 */
final class Ledger {
  static final String FAMILIES = "fgh";
  private static final List<String> QUALIFIERS = List.of("a", "b");

  /** The least that each row may hold from now on. */
  private final Map<String, Long> floors = new ConcurrentHashMap<>();
  private final AtomicLong numbers = new AtomicLong();
  private final AtomicLong acknowledged = new AtomicLong();

  /** Each row that is put must have one writer at a time. */
  void put(Table table, String row) throws IOException {
    long number = numbers.incrementAndGet();
    table.put(put(row, number));
    acknowledge(row, number);
  }

  void putAll(Table table, List<String> rows) throws IOException {
    long number = numbers.incrementAndGet();
    table.put(rows.stream().map(row -> put(row, number)).toList());
    rows.forEach(row -> acknowledge(row, number));
  }

  /** Any number of threads may increment a row. */
  void increment(Table table, String row) throws IOException {
    acknowledge(row, number(table.increment(increment(row))));
  }

  /** Returns the rows' new numbers. */
  List<Long> incrementAll(Table table, List<String> rows) throws IOException, InterruptedException {
    Result[] results = new Result[rows.size()];
    table.batch(rows.stream().map(Ledger::increment).toList(), results);
    Stream.of(results).forEach(result -> acknowledge(Bytes.toString(result.getRow()), number(result)));
    return Stream.of(results).map(Ledger::number).toList();
  }

  long acknowledged() {
    return acknowledged.get();
  }

  void checkGet(Table table, String row) throws IOException {
    long floor = floors.getOrDefault(row, 0L);
    check(row, floor, table.get(new Get(toBytes(row))));
  }

  void checkGets(Table table, List<String> rows) throws IOException {
    Map<String, Long> before = new HashMap<>(floors);
    Result[] results = table.get(rows.stream().map(Cells::get).toList());
    for (int i = 0; i < results.length; i++) {
      check(rows.get(i), before.getOrDefault(rows.get(i), 0L), results[i]);
    }
  }

  /** The scan must cover the whole table. */
  void checkScan(Table table, Scan scan) throws IOException {
    Map<String, Long> unseen = new HashMap<>(floors);
    String last = null;
    for (Result result : Cells.results(table, scan)) {
      String row = Bytes.toString(result.getRow());
      assertTrue(last == null || (scan.isReversed() ? row.compareTo(last) < 0 : row.compareTo(last) > 0),
          "row " + row + " follows " + last);
      last = row;
      check(row, Objects.requireNonNullElse(unseen.remove(row), 0L), result);
    }
    assertEquals(Map.of(), unseen, "rows are missing");
  }

  private static Put put(String row, long number) {
    Put put = new Put(toBytes(row));
    eachColumn((family, qualifier) -> put.addColumn(family, qualifier, toBytes(number)));
    return put;
  }

  private static Increment increment(String row) {
    Increment increment = new Increment(toBytes(row));
    eachColumn((family, qualifier) -> increment.addColumn(family, qualifier, 1));
    return increment;
  }

  private void acknowledge(String row, long number) {
    floors.merge(row, number, Math::max);
    acknowledged.incrementAndGet();
  }

  private void check(String row, long floor, Result result) {
    long number = result.isEmpty() ? 0 : number(result);
    assertTrue(number >= floor, () -> "row " + row + " stepped back from " + floor + " to " + number);
    if (number > 0) {
      floors.merge(row, number, Math::max);
    }
  }

  private static long number(Result result) {
    List<Long> values = Stream.of(result.rawCells()).map(cell -> Bytes.toLong(CellUtil.cloneValue(cell))).toList();
    assertEquals(Collections.nCopies(FAMILIES.length() * QUALIFIERS.size(), values.get(0)), values,
        () -> "torn row: " + result);
    return values.get(0);
  }

  private static void eachColumn(BiConsumer<byte[], byte[]> action) {
    for (String family : FAMILIES.split("")) {
      QUALIFIERS.forEach(qualifier -> action.accept(toBytes(family), toBytes(qualifier)));
    }
  }
}
