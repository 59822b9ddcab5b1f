import com.stumbleupon.async.Deferred;
import java.util.ArrayList;
import java.util.List;
import org.hbase.async.AtomicIncrementRequest;
import org.hbase.async.DeleteRequest;
import org.hbase.async.GetRequest;
import org.hbase.async.HBaseClient;
import org.hbase.async.KeyValue;
import org.hbase.async.PutRequest;
import org.hbase.async.Scanner;

/** Writes, reads and scans an existing table through asynchbase, which cannot create or drop one. */
final class Asynchbase {
  private Asynchbase() {}

  /** Takes ZOOKEEPER_PORT MASTER_PORT TABLE. */
  public static void main(String[] arguments) throws Exception {
    HBaseClient client = new HBaseClient(Expected.LOOPBACK + ":" + arguments[0]);
    try {
      exercise(client, Expected.bytes(arguments[2]));
    } finally {
      client.shutdown().join();
    }
  }

  private static void exercise(HBaseClient client, byte[] table) throws Exception {
    client.ensureTableExists(table).join();
    // Puts that are not awaited one by one travel in batches.
    List<Deferred<Object>> puts = new ArrayList<>();
    for (int row = 0; row < Expected.ROWS; row++) {
      for (byte[] family : List.of(Expected.FAMILY_A, Expected.FAMILY_B)) {
        byte[] value = Expected.value(family, row);
        puts.add(client.put(new PutRequest(table, Expected.key(row), family, Expected.QUALIFIER, value)));
      }
    }
    Deferred.group(puts).join();
    Expected.check("get", Expected.cells(0), get(client, table, 0));
    Expected.check("get of a missing row", List.of(), get(client, table, 99));

    Scanner all = client.newScanner(table);
    all.setMaxNumRows(4);
    Expected.check("full scan", Expected.cellsBetween(0, Expected.ROWS), drain(all));
    Scanner range = client.newScanner(table);
    range.setStartKey(Expected.key(8));
    range.setStopKey(Expected.key(22));
    Expected.check("range scan", Expected.cellsBetween(8, 22), drain(range));
    Scanner filtered = client.newScanner(table);
    filtered.setKeyRegexp("^row-.7$");
    Expected.check("filtered scan", Expected.cells(7, 17, 27), drain(filtered));

    client.delete(new DeleteRequest(table, Expected.key(0))).join();
    Expected.check("get after delete", List.of(), get(client, table, 0));
    for (long total : new long[] {5, 10}) {
      AtomicIncrementRequest increment =
          new AtomicIncrementRequest(table, Expected.bytes("counter"), Expected.FAMILY_A, Expected.QUALIFIER, 5);
      Expected.check("increment", total, client.atomicIncrement(increment).join());
    }
  }

  private static List<String> get(HBaseClient client, byte[] table, int row) throws Exception {
    return cells(client.get(new GetRequest(table, Expected.key(row))).join());
  }

  private static List<String> drain(Scanner scanner) throws Exception {
    List<String> cells = new ArrayList<>();
    for (var rows = scanner.nextRows().join(); rows != null; rows = scanner.nextRows().join()) {
      rows.forEach(row -> cells.addAll(cells(row)));
    }
    return cells;
  }

  private static List<String> cells(List<KeyValue> row) {
    return row.stream().map(cell -> Expected.cell(cell.key(), cell.family(), cell.qualifier(), cell.value())).toList();
  }
}
