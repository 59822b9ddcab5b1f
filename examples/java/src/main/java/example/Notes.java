package example;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.ResultScanner;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;
import org.apache.hadoop.hbase.util.Bytes;

/** Each author's notes, in a table with the family {@code f}. Its argument is the quorum, as localhost:2181. */
public record Notes(Table table) {
  private static final byte[] FAMILY = Bytes.toBytes("f");

  public static void main(String[] arguments) throws IOException {
    Configuration configuration = HBaseConfiguration.create();
    configuration.set("hbase.zookeeper.quorum", arguments[0]);
    TableName name = TableName.valueOf("notes");
    try (Connection connection = ConnectionFactory.createConnection(configuration);
        Admin admin = connection.getAdmin(); Table table = connection.getTable(name)) {
      if (!admin.tableExists(name)) {
        admin.createTable(
            TableDescriptorBuilder.newBuilder(name).setColumnFamily(ColumnFamilyDescriptorBuilder.of(FAMILY)).build());
      }
      Notes notes = new Notes(table);
      notes.add("ada", "engine", "It weaves algebraic patterns");
      System.out.println(notes.by("ada"));
    }
  }

  public void add(String author, String title, String text) throws IOException {
    Put put = new Put(Bytes.toBytes(author + "/" + title));
    table.put(put.addColumn(FAMILY, Bytes.toBytes("text"), Bytes.toBytes(text)));
  }

  /** In the order of their titles. */
  public List<String> by(String author) throws IOException {
    List<String> texts = new ArrayList<>();
    try (ResultScanner rows = table.getScanner(new Scan().setStartStopRowForPrefixScan(Bytes.toBytes(author + "/")))) {
      rows.forEach(row -> texts.add(Bytes.toString(row.value())));
    }
    return texts;
  }
}
