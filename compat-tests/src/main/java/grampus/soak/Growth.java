package grampus.soak;

import grampus.harness.Cluster;
import grampus.harness.Meter;
import grampus.harness.Regions;
import grampus.harness.Rows;
import grampus.harness.Server;
import grampus.harness.Threads;
import grampus.harness.Workers;
import java.io.IOException;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.RegionInfo;
import org.apache.hadoop.hbase.client.RegionLocator;
import org.apache.hadoop.hbase.client.Table;

/** A cluster grows under load from one node to five, and then to 100,000 regions. */
final class Growth {
  private static final TableName TABLE = TableName.valueOf("growing");
  /** The default ceiling on PUTs, which tests otherwise lift. */
  private static final String[] ARGUMENTS = {"--memory", "4GiB", "--wal-puts-per-second", "80"};
  private static final int NODES = 5;
  private static final int REGIONS = 120;
  private static final int ROWS = 120_000;
  private static final int[] ALL_ROWS = IntStream.range(0, ROWS).toArray();
  private static final int THREADS_PER_NODE = 16;
  private static final int MANY_REGIONS = 100_000;
  private static final int LOOKUPS = 20_000;
  private static final long WARM_UP_MS = 15_000;
  private static final long WATCH_MS = 10_000;

  private interface Call {
    void make(Table table, int row) throws IOException;
  }

  private static final Call GET = (table, row) -> Rows.verify(table.get(new Get(Rows.key(row))), row);
  private static final Call PUT = (table, row) -> table.put(Rows.put(row, Rows.COLUMNS));

  private final Cluster cluster;
  private final Connection connection;

  private Growth(Cluster cluster, Connection connection) {
    this.cluster = cluster;
    this.connection = connection;
  }

  static void run(Soak.Options options, Verdict verdict) throws IOException, InterruptedException {
    try (Cluster cluster = Cluster.of(1, ARGUMENTS);
        Connection connection = ConnectionFactory.createConnection(cluster.configuration())) {
      new Growth(cluster, connection).run(verdict);
    }
  }

  private void run(Verdict verdict) throws IOException, InterruptedException {
    Subject.createSplit(connection.getAdmin(), TABLE, REGIONS, ROWS);
    try (Threads threads = new Threads(4)) {
      threads.forEach(IntStream.range(0, ROWS / 1000).boxed().toList(),
          batch -> connection.getTable(TABLE).put(Rows.puts(IntStream.range(batch * 1000, batch * 1000 + 1000))));
    }
    double[] alone = {cpuMicros(GET, ALL_ROWS, 1), cpuMicros(PUT, ALL_ROWS, 1)};
    double slowest = 0;
    try (Workers workers = new Workers()) {
      repeat(workers, GET, ALL_ROWS, 8);
      repeat(workers, PUT, ALL_ROWS, 8);
      while (cluster.nodes().size() < NODES) {
        long start = System.nanoTime();
        cluster.add().arguments(ARGUMENTS).start();
        workers.await(this::isEven);
        slowest = Math.max(slowest, (System.nanoTime() - start) / 1e9);
      }
    }
    verdict.atMost("from a new node's start until the regions are even, slowest of four, s", slowest, 30);
    List<Call> calls = List.of(GET, PUT);
    for (int i = 0; i < calls.size(); i++) {
      double together = cpuMicros(calls.get(i), ALL_ROWS, NODES);
      String label = "server CPU of a %s, %.1f µs on five nodes over %.1f on one";
      verdict.atMost(label.formatted(i == 0 ? "get" : "put", together, alone[i]), together / alone[i], 1.2);
    }
    // The one client gives each of five nodes a fifth of the calls, so fewer share a wake-up. This leaves that out.
    Verdict.note("server CPU of a get on one node of the five: %.1f µs", cpuMicros(GET, rowsOfOneNode(), 1));
    Rows.verifyAll(connection.getTable(TABLE), ROWS);
    lookUp(verdict);
  }

  private void lookUp(Verdict verdict) throws IOException {
    TableName name = TableName.valueOf("many");
    long start = System.nanoTime();
    Subject.createSplit(connection.getAdmin(), name, MANY_REGIONS, MANY_REGIONS);
    Verdict.note("%,d regions are created in %.1f s", MANY_REGIONS, (System.nanoTime() - start) / 1e9);
    long[] nanos = new long[LOOKUPS];
    try (RegionLocator locator = connection.getRegionLocator(name)) {
      for (int i = 0; i < LOOKUPS; i++) {
        byte[] row = Rows.key(Rows.scatter(i, MANY_REGIONS));
        start = System.nanoTime();
        Rows.require(locator.getRegionLocation(row, true).getRegion().containsRow(row), "another region", row);
        nanos[i] = System.nanoTime() - start;
      }
    }
    Verdict.note("the first lookup, which builds meta, takes %.0f ms", nanos[0] / 1e6);
    Arrays.sort(nanos);
    verdict.under("a lookup in meta as the client sees it, median, ms", nanos[LOOKUPS / 2] / 1e6, 1);
  }

  private int[] rowsOfOneNode() throws IOException {
    List<RegionInfo> regions = connection.getAdmin().getRegions(connection.getAdmin().getBackupMasters().stream()
        .findFirst().orElseThrow());
    return IntStream.of(ALL_ROWS).filter(row -> regions.stream().anyMatch(it -> it.containsRow(Rows.key(row))))
        .toArray();
  }

  /** Of all the nodes, for each call, with threads for so many. */
  private double cpuMicros(Call call, int[] rows, int nodes) throws IOException, InterruptedException {
    new Regions(connection.getAdmin(), TABLE).flush();
    new Regions(connection.getAdmin(), TABLE).majorCompact();
    try (Workers workers = new Workers()) {
      AtomicLong calls = repeat(workers, call, rows, THREADS_PER_NODE * nodes);
      Thread.sleep(WARM_UP_MS);
      long[] before = {cpuNanos(), calls.get()};
      Thread.sleep(WATCH_MS);
      return (cpuNanos() - before[0]) / 1e3 / (calls.get() - before[1]);
    }
  }

  private AtomicLong repeat(Workers workers, Call call, int[] rows, int threads) throws IOException {
    AtomicLong calls = new AtomicLong();
    for (int i = 0; i < threads; i++) {
      Table table = connection.getTable(TABLE);
      workers.repeat(() -> {
        call.make(table, rows[ThreadLocalRandom.current().nextInt(rows.length)]);
        calls.incrementAndGet();
      });
    }
    return calls;
  }

  private long cpuNanos() throws IOException {
    long nanos = 0;
    for (Server node : cluster.nodes()) {
      nanos += new Meter(node.pid()).cpuNanos();
    }
    return nanos;
  }

  private boolean isEven() throws IOException, InterruptedException {
    Thread.sleep(100);
    Collection<Long> counts = Cluster.spread(connection, TABLE).values();
    return counts.size() == cluster.nodes().size() && Collections.max(counts) - Collections.min(counts) <= 1;
  }
}
