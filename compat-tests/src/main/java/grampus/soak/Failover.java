package grampus.soak;

import grampus.harness.Cluster;
import grampus.harness.Rows;
import grampus.harness.Server;
import grampus.harness.Threads;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.stream.IntStream;
import org.apache.hadoop.hbase.HRegionLocation;
import org.apache.hadoop.hbase.ServerName;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;

/** How soon after kill -9 of a node with 100 regions and 256 MiB unflushed a stock client writes to them all. */
final class Failover {
  static final int REGIONS_PER_NODE = 100;
  static final int ROWS_PER_REGION = (256 << 20) / REGIONS_PER_NODE / Rows.STORED_BYTES + 1;
  private static final int PROBE_PERIOD_MS = 100;

  private Failover() {}

  static void run(Soak.Options options, Verdict verdict) throws IOException, InterruptedException {
    try (Cluster cluster = Cluster.of(3, "--memory", "4GiB")) {
      for (boolean isMaster : new boolean[] {false, true}) {
        List<Double> times = new ArrayList<>();
        for (int run = 0; run < options.failovers(); run++) {
          times.add(secondsToFailOver(cluster, isMaster));
        }
        times.sort(null);
        String victim = isMaster ? "the master" : "a node";
        double median = (times.get(times.size() / 2) + times.get((times.size() - 1) / 2)) / 2;
        verdict.atMost("writes after the kill of " + victim + ", median, s", median, 5);
        verdict.atMost("writes after the kill of " + victim + ", worst, s", times.get(times.size() - 1), 8);
      }
    }
  }

  private static double secondsToFailOver(Cluster cluster, boolean isMaster) throws IOException, InterruptedException {
    TableName name = TableName.valueOf("failover");
    try (Connection connection = ConnectionFactory.createConnection(cluster.configuration());
        Admin admin = connection.getAdmin()) {
      Subject.createSplit(admin, name, 3 * REGIONS_PER_NODE, 3 * REGIONS_PER_NODE * ROWS_PER_REGION);
      ServerName victim = isMaster ? admin.getMaster() : admin.getBackupMasters().iterator().next();
      List<Integer> firstRows = fill(connection, name, victim);
      long unflushed = admin.getRegionMetrics(victim, name).stream().filter(it -> it.getStoreFileCount() == 0).count();
      Rows.require(unflushed == REGIONS_PER_NODE, "another number of unflushed regions", unflushed);

      Server node = cluster.node(victim);
      double seconds = secondsUntilWritten(connection, name, firstRows, node::kill);
      Verdict.note("%.2f s", seconds);
      try (Table table = connection.getTable(name)) {
        Rows.scan(table, new Scan(), firstRows.stream().flatMapToInt(Failover::rowsFrom), Rows::verify);
      }
      admin.disableTable(name);
      admin.deleteTable(name);
      node.start();
      return seconds;
    }
  }

  /** Writes to the victim's regions alone, and returns the first row of each. */
  static List<Integer> fill(Connection connection, TableName name, ServerName victim) throws IOException {
    List<HRegionLocation> locations = connection.getRegionLocator(name).getAllRegionLocations();
    List<Integer> firstRows = IntStream.range(0, locations.size())
        .filter(region -> locations.get(region).getServerName().equals(victim))
        .mapToObj(region -> region * ROWS_PER_REGION).toList();
    try (Threads threads = new Threads(4)) {
      threads.forEach(firstRows, first -> {
        try (Table table = connection.getTable(name)) {
          table.put(Rows.puts(rowsFrom(first)));
        }
      });
    }
    return firstRows;
  }

  /** A client's back-off would hide the moment, so a fresh batch of one put for each region starts every 100 ms. */
  static double secondsUntilWritten(Connection connection, TableName name, List<Integer> rows, Runnable kill)
      throws InterruptedException {
    ExecutorService threads = Executors.newCachedThreadPool();
    CompletableFuture<Long> written = new CompletableFuture<>();
    long start = System.nanoTime();
    kill.run();
    while (!written.isDone()) {
      threads.submit(() -> {
        try (Table table = connection.getTable(name)) {
          table.put(Rows.puts(rows.stream().mapToInt(row -> row)));
          return written.complete(System.nanoTime());
        }
      });
      Thread.sleep(PROBE_PERIOD_MS);
    }
    threads.shutdownNow();
    return (written.join() - start) / 1e9;
  }

  private static IntStream rowsFrom(int first) {
    return IntStream.range(first, first + ROWS_PER_REGION);
  }
}
