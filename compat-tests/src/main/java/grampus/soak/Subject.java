package grampus.soak;

import grampus.harness.Folders;
import grampus.harness.Meter;
import grampus.harness.Regions;
import grampus.harness.Rows;
import grampus.harness.Server;
import grampus.harness.Threads;
import java.io.IOException;
import java.util.Locale;
import java.util.stream.IntStream;
import org.apache.hadoop.hbase.HConstants;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.client.TableDescriptor;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;

/** A server of its own with one table, and a client with default settings. */
final class Subject implements AutoCloseable {
  private static final TableName TABLE = TableName.valueOf("soak");
  private static final int THREADS = 4;
  private static final int ROWS_PER_BATCH = 500;

  interface Batch {
    void send(Table table, IntStream numbers) throws IOException;
  }

  final Server server;
  private Connection connection;

  Subject(String... serveArguments) throws IOException {
    this(Server.directory(serveArguments));
  }

  Subject(Server unstarted) throws IOException {
    server = unstarted;
    start();
  }

  /** The client is new too, so that it waits out no pause after a failure. */
  void start() throws IOException {
    if (connection != null) {
      connection.close();
    }
    connection = ConnectionFactory.createConnection(server.start().configuration());
  }

  void stop() throws IOException {
    Rows.require(server.stop() == 0, "the stop failed", server.log());
  }

  void restart() throws IOException {
    stop();
    start();
  }

  /** A table that never expires, whose regions share so many rows evenly. */
  void createSplit(int regions, int rows) throws IOException {
    try (Admin admin = connection.getAdmin()) {
      createSplit(admin, TABLE, regions, rows);
    }
  }

  static void createSplit(Admin admin, TableName name, int regions, int rows) throws IOException {
    admin.createTable(schema(name, HConstants.FOREVER), IntStream.range(1, regions)
        .mapToObj(region -> Rows.key((int) ((long) region * rows / regions))).toArray(byte[][]::new));
  }

  void create(int ttlSeconds, byte[][] splits) throws IOException {
    try (Admin admin = connection.getAdmin()) {
      admin.createTable(schema(TABLE, ttlSeconds), splits);
    }
  }

  private static TableDescriptor schema(TableName name, int ttlSeconds) {
    return TableDescriptorBuilder.newBuilder(name).setColumnFamily(
        ColumnFamilyDescriptorBuilder.newBuilder(Rows.FAMILY).setTimeToLive(ttlSeconds).build()).build();
  }

  Table table() throws IOException {
    return connection.getTable(TABLE);
  }

  /** Leaves each region with one file and an empty memstore. */
  void compact() throws IOException {
    try (Admin admin = connection.getAdmin()) {
      Regions regions = new Regions(admin, TABLE);
      regions.flush();
      regions.majorCompact();
    }
  }

  /** Returns how many regions have a file afterwards. */
  long flush() throws IOException {
    try (Admin admin = connection.getAdmin()) {
      admin.flush(TABLE);
      return admin.getRegionMetrics(admin.getRegionServers().iterator().next(), TABLE).stream()
          .filter(region -> region.getStoreFileCount() > 0).count();
    }
  }

  Meter meter() {
    return new Meter(server.pid());
  }

  /** Writes part of a table of so many rows, out of order. */
  void load(int from, int until, int rows) throws IOException {
    inBatches(from, until, (table, numbers) -> table.put(Rows.puts(numbers.map(n -> Rows.scatter(n, rows)))));
  }

  void inBatches(int from, int until, Batch batch) throws IOException {
    inBatches(THREADS, ROWS_PER_BATCH, from, until, batch);
  }

  void inBatches(int threadCount, int size, int from, int until, Batch batch) throws IOException {
    try (Threads threads = new Threads(threadCount)) {
      threads.forEach(IntStream.iterate(from, n -> n < until, n -> n + size).boxed().toList(), first -> {
        try (Table table = table()) {
          batch.send(table, IntStream.range(first, Math.min(until, first + size)));
        }
      });
    }
  }

  /** Requires the table to hold exactly these rows. */
  void verify(IntStream rows) throws IOException {
    try (Table table = table()) {
      Rows.scan(table, new Scan(), rows, Rows::verify);
    }
  }

  /** The whole directory, logs and all. */
  long bytes() throws IOException {
    return Folders.bytes(server.dataDirectory());
  }

  String shape() throws IOException {
    try (Admin admin = connection.getAdmin()) {
      return String.format(Locale.ROOT, "%,d regions, %,d files, %,d MB on disk", admin.getRegions(TABLE).size(),
          Folders.files(server.tableFiles()).size(), bytes() / 1_000_000);
    }
  }

  @Override
  public void close() throws IOException {
    try (server) {
      connection.close();
      server.log().lines().filter(line -> line.matches(".*(WARN|ERROR|panicked).*")).limit(20)
          .forEach(line -> System.out.println("the server logged: " + line));
    }
  }
}
