import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.CellUtil;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.ResultScanner;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;
import org.apache.hadoop.hbase.util.Bytes;

/** Sets up and reads tables past the tool under test, through the client that the tool ships. */
final class Tables {
  final Connection connection = ConnectionFactory.createConnection(HBaseConfiguration.create());
  final Admin admin = connection.getAdmin();

  Tables() throws IOException {}

  /** With the families {@code a} and {@code b}, which keep three versions. */
  void create(String name, String... splitKeys) throws IOException {
    TableDescriptorBuilder table = TableDescriptorBuilder.newBuilder(TableName.valueOf(name));
    for (String family : new String[] {"a", "b"}) {
      // Hive's client predates setColumnFamily.
      table.addColumnFamily(ColumnFamilyDescriptorBuilder.newBuilder(Bytes.toBytes(family)).setMaxVersions(3).build());
    }
    admin.createTable(table.build(), splitKeys.length == 0 ? null : Bytes.toByteArrays(splitKeys));
  }

  Table get(String name) throws IOException {
    return connection.getTable(TableName.valueOf(name));
  }

  /** Takes cells as {@code row/family:qualifier=value}. */
  void put(String name, String... cells) throws IOException {
    List<Put> puts = new ArrayList<>();
    for (String cell : cells) {
      byte[][] parts = Bytes.toByteArrays(cell.split("[/:=]", 4));
      puts.add(new Put(parts[0]).addColumn(parts[1], parts[2], parts[3]));
    }
    get(name).put(puts);
  }

  /** The newest cells, in the form that {@link #put} takes, with spaces between. */
  String cells(String name) throws IOException {
    List<String> cells = new ArrayList<>();
    for (Cell cell : scan(name, new Scan())) {
      cells.add(describe(cell));
    }
    return String.join(" ", cells);
  }

  List<Cell> scan(String name, Scan scan) throws IOException {
    List<Cell> cells = new ArrayList<>();
    try (ResultScanner scanner = get(name).getScanner(scan)) {
      for (Result result : scanner) {
        cells.addAll(result.listCells());
      }
    }
    return cells;
  }

  static String describe(Cell cell) {
    return Bytes.toStringBinary(CellUtil.cloneRow(cell)) + "/" + Bytes.toStringBinary(CellUtil.cloneFamily(cell)) + ":"
        + Bytes.toStringBinary(CellUtil.cloneQualifier(cell)) + "=" + Bytes.toStringBinary(CellUtil.cloneValue(cell));
  }
}
