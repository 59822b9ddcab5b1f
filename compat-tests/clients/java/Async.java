import java.io.IOException;
import java.util.List;
import org.apache.hadoop.hbase.client.AsyncAdmin;
import org.apache.hadoop.hbase.client.AsyncConnection;
import org.apache.hadoop.hbase.client.AsyncTable;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.Delete;
import org.apache.hadoop.hbase.client.Get;

/** Creates, uses and drops a table through the asynchronous API of hbase-client 2.0 or later. */
final class Async {
  private Async() {}

  public static void main(String[] arguments) throws IOException {
    Stock stock = new Stock(arguments);
    try (AsyncConnection connection = ConnectionFactory.createAsyncConnection(stock.configuration).join()) {
      AsyncAdmin admin = connection.getAdmin();
      admin.createTable(Schema.of(stock.table), Expected.SPLIT_KEYS).join();
      Expected.check("regions", Expected.SPLIT_KEYS.length + 1, admin.getRegions(stock.table).join().size());
      Expected.check("families", 2, admin.getDescriptor(stock.table).join().getColumnFamilyCount());
      exercise(connection.getTable(stock.table));
      admin.disableTable(stock.table).join();
      admin.deleteTable(stock.table).join();
      Expected.check("existence after drop", false, admin.tableExists(stock.table).join());
    }
  }

  private static void exercise(AsyncTable<?> table) {
    Get first = new Get(Expected.key(0));
    table.put(Stock.put(0)).join();
    table.putAll(Stock.putsAfterFirst()).join();
    Expected.check("get", Expected.cells(0), Stock.cells(table.get(first).join()));
    Expected.check("multi-get", Expected.cells(25, 0),
        Stock.cells(table.getAll(List.of(new Get(Expected.key(25)), new Get(Expected.key(99)), first)).join()));
    for (Stock.ScanCase scan : Stock.scans()) {
      Expected.check(scan.name(), scan.cells(), Stock.cells(table.scanAll(scan.scan()).join()));
    }
    table.delete(new Delete(Expected.key(0))).join();
    Expected.check("existence after delete", false, table.exists(first).join());
    for (long total : new long[] {5, 10}) {
      Expected.check("increment", total,
          table.incrementColumnValue(Expected.bytes("counter"), Expected.FAMILY_A, Expected.QUALIFIER, 5).join());
    }
  }
}
