package grampus.bench;

import grampus.harness.Server;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.function.ToDoubleFunction;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;

/**
 * What a server with default settings costs before it has any work.
 *
 * @param firstPutMillis from starting the process on an empty directory, through connecting and creating a table
 * @param createTableMillis for a further table, as the client sees it, so with its pauses between polls
 * @param idleMegabytes resident soon after
 */
record Startup(double firstPutMillis, double createTableMillis, double idleMegabytes) {
  private static final Duration REST = Duration.ofSeconds(1);

  /** The medians of several starts. The client's JVM should be warm. */
  static Startup measure(Contender contender, Options options) throws IOException, InterruptedException {
    List<Startup> starts = new ArrayList<>();
    while (starts.size() < options.starts()) {
      try (Server server = contender.untuned(options)) {
        starts.add(measure(server));
      }
    }
    return new Startup(median(starts, Startup::firstPutMillis), median(starts, Startup::createTableMillis),
        median(starts, Startup::idleMegabytes));
  }

  private static Startup measure(Server server) throws IOException, InterruptedException {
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
      return new Startup((firstPut - start) / 1e6, (created - firstPut) / 1e6,
          new Meter(server.pid()).residentMegabytes());
    }
  }

  private static TableName create(Admin admin, String table) throws IOException {
    TableName name = TableName.valueOf(table);
    admin.createTable(
        TableDescriptorBuilder.newBuilder(name).setColumnFamily(ColumnFamilyDescriptorBuilder.of(Rows.FAMILY)).build());
    return name;
  }

  private static double median(List<Startup> starts, ToDoubleFunction<Startup> figure) {
    double[] sorted = starts.stream().mapToDouble(figure).sorted().toArray();
    return (sorted[(sorted.length - 1) / 2] + sorted[sorted.length / 2]) / 2;
  }
}
