package grampus.soak;

import grampus.harness.Cluster;
import grampus.harness.Etcd;
import grampus.harness.FaultyNetwork;
import grampus.harness.Regions;
import grampus.harness.Rows;
import grampus.harness.Server;
import grampus.harness.Workers;
import java.io.IOException;
import java.io.OutputStream;
import java.io.PrintStream;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.HConstants;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.RegionInfo;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;
import org.apache.hadoop.hbase.util.Bytes;

/** Three nodes under linked lists and counters, while one fault follows another. */
final class Chaos {
  private static final TableName LISTS = TableName.valueOf("lists");
  private static final TableName COUNTERS = TableName.valueOf("counters");
  private static final int CLIENTS = 4;
  private static final int MOST_REGIONS = 24;

  private enum Fault { KILL, KILL_TWO, PAUSE, PARTITION, RESTART, ETCD_RESTART, ETCD_LOSS, MOVE, SPLIT_OR_MERGE }

  private final Random random = new Random();
  private final Cluster cluster;
  /** Each node's links: from its clients and peers, to etcd, and to the bucket. */
  private final Map<Server, List<FaultyNetwork>> links = new HashMap<>();

  private Chaos(Cluster cluster) throws IOException {
    this.cluster = cluster;
    for (int i = 0; i < 3; i++) {
      Server node = cluster.add().arguments("--memory", "512MiB");
      links.put(node, List.of(FaultyNetwork.before(node), FaultyNetwork.between(node, cluster.etcd),
          FaultyNetwork.toBucket(node)));
      node.start();
    }
  }

  static void run(Soak.Options options, Verdict verdict) throws IOException, InterruptedException {
    // The client prints a stack trace for each lookup that fails.
    PrintStream errors = System.err;
    System.setErr(new PrintStream(OutputStream.nullOutputStream()));
    try (Cluster cluster = new Cluster(new Etcd())) {
      new Chaos(cluster).run(Instant.now().plus(options.chaos()));
    } finally {
      System.setErr(errors);
    }
  }

  private void run(Instant end) throws IOException, InterruptedException {
    List<Connection> connections = new ArrayList<>(List.of(connect(1000, 60_000)));
    Admin admin = connections.get(0).getAdmin();
    for (TableName name : List.of(LISTS, COUNTERS)) {
      admin.createTable(TableDescriptorBuilder.newBuilder(name).setMemStoreFlushSize(1 << 20)
          .setColumnFamily(ColumnFamilyDescriptorBuilder.of(Rows.FAMILY)).build(),
          Bytes.toByteArrays(new String[] {"3", "6", "9", "b", "d"}));
    }
    LinkedLists lists = new LinkedLists();
    Registers registers = new Registers();
    Map<Fault, Integer> counts = new TreeMap<>();
    try (Workers workers = new Workers(); Table chains = connections.get(0).getTable(LISTS)) {
      workers.repeat(() -> lists.grow(chains));
      for (int i = 0; i < CLIENTS; i++) {
        // Each has its own idea of where the regions are. Half outwait a pause, and so hear what the paused then says.
        connections.add(connect(0, i % 2 == 0 ? 1000 : 20_000));
        Table counters = connections.get(i + 1).getTable(COUNTERS);
        workers.repeat(() -> registers.callOnce(counters));
      }
      while (Instant.now().isBefore(end)) {
        Fault fault = Fault.values()[random.nextInt(Fault.values().length)];
        inflict(fault, admin);
        counts.merge(fault, 1, Integer::sum);
        workers.await(() -> cluster.nodes().stream().allMatch(Server::isReady));
        pause(3000);
      }
    }
    Verdict.note("faults: %s", counts);
    Verdict.note("%,d rows are all linked", lists.verify(connections.get(0).getTable(LISTS)));
    Verdict.note("%s", registers.check());
    for (Connection connection : connections) {
      connection.close();
    }
  }

  private void inflict(Fault fault, Admin admin) throws IOException, InterruptedException {
    int index = random.nextInt(3);
    Server node = cluster.nodes().get(index);
    switch (fault) {
      case KILL, KILL_TWO -> {
        List<Server> killed = fault == Fault.KILL ? List.of(node) : List.of(node, cluster.nodes().get((index + 1) % 3));
        for (Server each : killed) {
          each.kill();
          pause(4000);
        }
        for (Server each : killed) {
          each.start();
        }
      }
      case PAUSE -> {
        node.freeze();
        pause(8000);
        node.thaw();
      }
      case PARTITION -> {
        links.get(node).forEach(link -> link.setCut(random.nextInt(3) > 0));
        pause(8000);
        links.get(node).forEach(link -> link.setCut(false));
      }
      case RESTART -> {
        node.stop();
        node.start();
      }
      case ETCD_RESTART, ETCD_LOSS -> {
        cluster.etcd.kill();
        pause(4000);
        (fault == Fault.ETCD_LOSS ? cluster.etcd.erase() : cluster.etcd).start();
      }
      default -> reshape(fault, new Regions(admin, random.nextBoolean() ? LISTS : COUNTERS));
    }
  }

  private void reshape(Fault fault, Regions regions) throws IOException {
    List<RegionInfo> all = regions.list();
    RegionInfo region = all.get(1 + random.nextInt(all.size() - 1));
    try {
      if (fault == Fault.MOVE) {
        regions.admin().move(region.getEncodedNameAsBytes());
      } else if (all.size() < MOST_REGIONS) {
        regions.split(Bytes.toBytes("%016x".formatted(random.nextLong())));
      } else {
        regions.merge(region.getStartKey());
      }
    } catch (IOException refused) {
      // A call that is sent again to a new master may find its work done.
      Verdict.note("%s failed: %s", fault, refused.getMessage().lines().findFirst().orElse(""));
    }
  }

  private Connection connect(int retries, int timeoutMillis) throws IOException {
    Configuration configuration = cluster.configuration();
    configuration.setInt(HConstants.HBASE_CLIENT_RETRIES_NUMBER, retries);
    configuration.setInt(HConstants.HBASE_RPC_TIMEOUT_KEY, timeoutMillis);
    configuration.setInt(HConstants.HBASE_CLIENT_PAUSE, 10);
    return ConnectionFactory.createConnection(configuration);
  }

  private void pause(int mostMillis) throws InterruptedException {
    Thread.sleep(random.nextInt(mostMillis));
  }
}
