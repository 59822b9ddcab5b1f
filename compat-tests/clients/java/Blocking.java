import java.io.IOException;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.Table;

/** Creates, uses and drops a table through the blocking API of hbase-client 2.0 or later. */
final class Blocking {
  private Blocking() {}

  public static void main(String[] arguments) throws IOException {
    Stock stock = new Stock(arguments);
    try (Connection connection = ConnectionFactory.createConnection(stock.configuration);
        Admin admin = connection.getAdmin()) {
      admin.createTable(Schema.of(stock.table), Expected.SPLIT_KEYS);
      Expected.check("regions", Expected.SPLIT_KEYS.length + 1, admin.getRegions(stock.table).size());
      Expected.check("families", 2, admin.getDescriptor(stock.table).getColumnFamilyCount());
      try (Table table = connection.getTable(stock.table)) {
        ReadWrite.exercise(table);
      }
      admin.disableTable(stock.table);
      admin.deleteTable(stock.table);
      Expected.check("existence after drop", false, admin.tableExists(stock.table));
    }
  }
}
