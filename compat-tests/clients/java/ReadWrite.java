import java.io.IOException;
import java.util.List;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.Delete;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.ResultScanner;
import org.apache.hadoop.hbase.client.Table;

/** Writes, reads and scans an existing table through the blocking API of hbase-client 1.4 or later. */
final class ReadWrite {
  private ReadWrite() {}

  public static void main(String[] arguments) throws IOException {
    Stock stock = new Stock(arguments);
    try (Connection connection = ConnectionFactory.createConnection(stock.configuration);
        Table table = connection.getTable(stock.table)) {
      exercise(table);
    }
  }

  static void exercise(Table table) throws IOException {
    Get first = new Get(Expected.key(0));
    table.put(Stock.put(0));
    table.put(Stock.putsAfterFirst());
    Expected.check("get", Expected.cells(0), Stock.cells(table.get(first)));
    Expected.check("multi-get", Expected.cells(25, 0),
        Stock.cells(table.get(List.of(new Get(Expected.key(25)), new Get(Expected.key(99)), first))));
    for (Stock.ScanCase scan : Stock.scans()) {
      try (ResultScanner scanner = table.getScanner(scan.scan())) {
        Expected.check(scan.name(), scan.cells(), Stock.cells(scanner));
      }
    }
    table.delete(new Delete(Expected.key(0)));
    Expected.check("existence after delete", false, table.exists(first));
    for (long total : new long[] {5, 10}) {
      Expected.check("increment", total,
          table.incrementColumnValue(Expected.bytes("counter"), Expected.FAMILY_A, Expected.QUALIFIER, 5));
    }
  }
}
