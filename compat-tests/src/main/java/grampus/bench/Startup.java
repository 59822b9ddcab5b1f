package grampus.bench;

import grampus.harness.Meter;
import grampus.harness.Rows;
import grampus.harness.Server;
import java.io.IOException;
import java.time.Duration;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;

/** What a server with default settings costs before it has any work. The client's JVM should be warm. */
final class Startup {
  private static final Duration REST = Duration.ofSeconds(1);

  private Startup() {}

  static void measure(Contender contender, Options options, Figures figures) throws IOException, InterruptedException {
    for (int i = 0; i < options.starts(); i++) {
      try (Server server = contender.untuned(options)) {
        measure(server, figures);
      }
    }
  }

  private static void measure(Server server, Figures figures) throws IOException, InterruptedException {
    long start = System.nanoTime();
    try (Connection connection = ConnectionFactory.createConnection(server.start().configuration());
        Admin admin = connection.getAdmin();
        Table table = connection.getTable(create(admin, "first"))) {
      table.put(Rows.put(0, Rows.COLUMNS));
      long firstPut = System.nanoTime();
      create(admin, "second");
      long created = System.nanoTime();
      Rows.verify(table.get(new Get(Rows.key(0))), 0);
      Thread.sleep(REST.toMillis());
      figures.cost("start to first put, ms", (firstPut - start) / 1e6);
      figures.cost("create a table, ms", (created - firstPut) / 1e6);
      figures.cost("resident when idle, MB", new Meter(server.pid()).residentMegabytes());
    }
  }

  private static TableName create(Admin admin, String table) throws IOException {
    TableName name = TableName.valueOf(table);
    admin.createTable(
        TableDescriptorBuilder.newBuilder(name).setColumnFamily(ColumnFamilyDescriptorBuilder.of(Rows.FAMILY)).build());
    return name;
  }
}
