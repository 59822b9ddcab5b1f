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
  private record Costs(double firstPutMillis, double createMillis, double residentMegabytes) {}

  private static final Duration REST = Duration.ofSeconds(1);
  /** By trial in steps of 16: HBase 2.6.4 gets through this group with it, and runs out of memory with 32. */
  private static final int LEAST_HEAP_MEBIBYTES = 48;

  private Startup() {}

  static void measure(Contender contender, Options options, Figures figures) throws IOException, InterruptedException {
    for (int i = 0; i < options.starts(); i++) {
      Costs costs = measure(contender.untuned(options));
      figures.cost("start to first put, ms", costs.firstPutMillis());
      figures.cost("create a table, ms", costs.createMillis());
      figures.cost("resident when idle, MB", costs.residentMegabytes());
    }
    // Grampus does not read the variable.
    Server smallest = contender.untuned(options).environment("JAVA_OPTS",
        "-Xmx" + LEAST_HEAP_MEBIBYTES + "m -XX:+UseSerialGC -XX:+ExitOnOutOfMemoryError");
    figures.cost("resident when idle, HBase on a heap of " + LEAST_HEAP_MEBIBYTES + " MiB, MB",
        measure(smallest).residentMegabytes());
  }

  /** Starts the server, and closes it. */
  private static Costs measure(Server server) throws IOException, InterruptedException {
    long start = System.nanoTime();
    try (server;
        Connection connection = ConnectionFactory.createConnection(server.start().configuration());
        Admin admin = connection.getAdmin();
        Table table = connection.getTable(create(admin, "first"))) {
      table.put(Rows.put(0, Rows.COLUMNS));
      long firstPut = System.nanoTime();
      create(admin, "second");
      long created = System.nanoTime();
      Rows.verify(table.get(new Get(Rows.key(0))), 0);
      Thread.sleep(REST.toMillis());
      return new Costs((firstPut - start) / 1e6, (created - firstPut) / 1e6,
          new Meter(server.pid()).residentMegabytes());
    }
  }

  private static TableName create(Admin admin, String table) throws IOException {
    TableName name = TableName.valueOf(table);
    admin.createTable(
        TableDescriptorBuilder.newBuilder(name).setColumnFamily(ColumnFamilyDescriptorBuilder.of(Rows.FAMILY)).build());
    return name;
  }
}
