package grampus.compat;

import static grampus.compat.Fixture.schema;
import static org.apache.hadoop.hbase.util.Bytes.toBytes;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import grampus.harness.Cluster;
import grampus.harness.Regions;
import grampus.harness.Server;
import grampus.harness.Workers;
import java.io.IOException;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.hadoop.hbase.ServerName;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.BalanceRequest;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.CompactType;
import org.apache.hadoop.hbase.client.CompactionState;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.RegionInfo;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.zookeeper.Watcher;
import org.apache.zookeeper.ZooKeeper;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** Three nodes under writers and readers, none of whose calls may fail. One ledger judges what they all see. */
@Timeout(120)
class ClusterTest {
  private static final TableName TABLE = TableName.valueOf("spread");
  private static final int REGIONS = 12;
  private static final List<String> PREFIXES = IntStream.range(0, REGIONS).mapToObj("%02d"::formatted).toList();

  private final Ledger ledger = new Ledger();
  private final Workers workers = new Workers();
  /** Each is one increment of every counter. */
  private final AtomicLong rounds = new AtomicLong();
  private Cluster cluster;
  private Fixture hbase;
  private Admin admin;
  private Table table;

  @BeforeEach
  void startUnderLoad() throws Exception {
    cluster = Cluster.of(3);
    hbase = new Fixture(cluster, "hbase.client.retries.number=40");
    admin = hbase.admin;
    table = hbase.create(schema(TABLE, Ledger.FAMILIES), PREFIXES.stream().skip(1).toArray(String[]::new));
    Table written = hbase.connection.getTable(TABLE);
    Table counted = hbase.connection.getTable(TABLE);
    Table read = hbase.connection.getTable(TABLE);
    workers.repeat(() -> ledger.putAll(written, rows("put")));
    workers.repeat(() -> assertEquals(Collections.nCopies(REGIONS, rounds.get() + 1),
        countOnce(ledger.incrementAll(counted, rows("counter")))));
    workers.repeat(() -> {
      ledger.checkGets(read, rows("put"));
      ledger.checkScan(read, new Scan());
    });
    awaitRounds();
  }

  @AfterEach
  void stop() throws IOException {
    try {
      workers.interrupt();
      hbase.close();
    } finally {
      cluster.close();
    }
  }

  @Test
  void regionsAreSpreadMovedAndBalanced() throws Exception {
    assertEquals(List.of(4L, 4L, 4L), counts());
    // The nodes' joining has made a round due.
    admin.balance();
    List<ServerName> servers = servers();
    assertEquals(Set.copyOf(servers.subList(1, 3)), Set.copyOf(admin.getBackupMasters()));
    assertEquals(REGIONS + 2, admin.getClusterMetrics().getRegionCount());
    for (RegionInfo region : admin.getRegions(servers.get(1))) {
      admin.move(region.getEncodedNameAsBytes(), servers.get(2));
    }
    assertEquals(List.of(4L, 8L), counts());
    assertEquals(0, admin.balance(BalanceRequest.newBuilder().setDryRun(true).build()).getMovesExecuted());
    assertEquals(4, admin.balance(BalanceRequest.defaultInstance()).getMovesExecuted());
    assertEquals(List.of(4L, 4L, 4L), counts());

    Regions regions = new Regions(admin, TABLE);
    regions.merge(toBytes("05"));
    regions.split(toBytes("05"));
    admin.modifyColumnFamily(TABLE, ColumnFamilyDescriptorBuilder.newBuilder(toBytes("f")).setMaxVersions(2).build());
    cluster.add().start();
    workers.await(() -> counts().equals(List.of(3L, 3L, 3L, 3L)));
    finish();
  }

  @Test
  void aDecommissionedNodeIsEmptiedAndGivenNothing() throws Exception {
    ServerName retired = servers().get(1);
    admin.decommissionRegionServers(List.of(retired), true);
    assertEquals(List.of(retired), admin.listDecommissionedRegionServers());
    hbase.create(schema("f"), "a", "b", "c");
    assertEquals(List.of(), admin.getRegions(retired));
    assertThrows(IOException.class, () -> admin.decommissionRegionServers(servers(), true));

    admin.recommissionRegionServer(retired, List.of());
    workers.await(() -> counts().equals(List.of(4L, 4L, 4L)));
    admin.stopRegionServer(retired.getAddress().toString());
    assertEquals(0, cluster.node(retired).awaitExit());
    assertEquals(List.of(6L, 6L), counts());
    assertEquals(List.of(retired), admin.listDeadServers());
    assertEquals(List.of(), admin.clearDeadServers(List.of(retired)));
    assertEquals(List.of(), admin.listDeadServers());
    finish();

    admin.shutdown();
    assertEquals(List.of(0, 0), List.of(cluster.nodes().get(0).awaitExit(), cluster.nodes().get(2).awaitExit()));
  }

  @Test
  void theMasterReachesEveryNodesRegions() throws Exception {
    Table large = hbase.create(schema("f").modifyColumnFamily(
        ColumnFamilyDescriptorBuilder.newBuilder(toBytes("f")).setMobEnabled(true).build()), "b", "c");
    TableName name = large.getName();
    for (String value : List.of("first", "second")) {
      large.put(Stream.of("a", "b", "c").map(row -> Cells.put(row, "f:q=" + value)).toList());
      admin.flush(name);
    }
    assertEquals(6, Admins.storeFiles(admin, name));
    admin.majorCompact(name, CompactType.MOB);
    workers.await(() -> admin.getCompactionState(name, CompactType.MOB) == CompactionState.NONE);
    assertEquals(3, Admins.storeFiles(admin, name));
    assertTrue(admin.getLastMajorCompactionTimestamp(name) > 0);
    finish();
  }

  @Test
  void aRollingRestartFailsNoCall() throws Exception {
    for (Server node : cluster.nodes()) {
      assertEquals(0, node.stop(), node.log());
      node.start();
      awaitRounds();
    }
    workers.await(() -> counts().equals(List.of(4L, 4L, 4L)));
    finish();
  }

  @Test
  void theKilledAreReplacedAndWatchesFire() throws Exception {
    List<ServerName> servers = servers();
    CountDownLatch moved = new CountDownLatch(2);
    ZooKeeper zookeeper = new ZooKeeper("127.0.0.1:" + cluster.nodes().get(2).zookeeperPort(), 60_000, event -> { });
    for (String znode : List.of("/hbase/master", "/hbase/meta-region-server")) {
      zookeeper.getData(znode, event -> {
        if (event.getType() == Watcher.Event.EventType.NodeDataChanged) {
          moved.countDown();
        }
      }, null);
    }
    for (ServerName server : servers.subList(0, 2)) {
      cluster.node(server).kill();
      awaitRounds();
    }
    moved.await();
    zookeeper.close();
    assertEquals(List.of(servers.get(2)), servers());
    assertEquals(servers.get(2), admin.getMaster());
    finish();
  }

  @Test
  void aPausedNodeServesNothingStaleAndJoinsAgain() throws Exception {
    ServerName paused = servers().get(1);
    String row = Bytes.toString(admin.getRegions(paused).get(0).getStartKey()) + "0-late";
    try (Fixture direct = Fixture.withoutRetries(cluster.node(paused))) {
      Table stale = direct.connection.getTable(TABLE);
      ledger.put(stale, row);
      cluster.node(paused).freeze();
      workers.await(() -> counts().size() == 2 && counts().get(0) + counts().get(1) == REGIONS);
      ledger.put(table, row);
      cluster.node(paused).thaw();
      assertThrows(IOException.class, () -> stale.get(new Get(toBytes(row))));
    }
    workers.await(() -> counts().equals(List.of(4L, 4L, 4L)));
    assertNotEquals(paused, servers().get(2));
    finish();
  }

  @Test
  void etcdMayRestartOrBeLost() throws Exception {
    List<ServerName> before = servers();
    cluster.etcd.kill();
    workers.await(() -> cluster.nodes().stream().noneMatch(Server::isReady));
    cluster.etcd.start();
    awaitRounds();
    assertEquals(before, servers());

    cluster.etcd.kill();
    cluster.etcd.erase().start();
    workers.await(unlessItFails(() -> servers().size() == 3 && Collections.disjoint(before, servers())));
    finish();
  }

  @Test
  void aBucketPassesFromManyToOneAndBack() throws Exception {
    finish();
    try (Server lone = cluster.lone()) {
      assertEquals(1, lone.launch().awaitExit());
      assertTrue(lone.log().contains("--leave-cluster"), lone.log());
      try (Fixture alone = new Fixture(lone.arguments("--leave-cluster").start())) {
        ledger.putAll(alone.connection.getTable(TABLE), rows("alone"));
        ledger.checkScan(alone.connection.getTable(TABLE), new Scan());
      }
      for (Server node : cluster.nodes()) {
        assertEquals(1, node.awaitExit());
        assertTrue(node.log().contains(":" + lone.rpcPort() + " has taken over"), node.log());
      }
      for (Server node : cluster.nodes()) {
        node.start();
      }
      assertEquals(1, lone.awaitExit());
    }
    ledger.checkScan(table, new Scan());
  }

  private static List<String> rows(String suffix) {
    return PREFIXES.stream().map(prefix -> prefix + suffix).toList();
  }

  private List<Long> countOnce(List<Long> sums) {
    rounds.incrementAndGet();
    return sums;
  }

  /** Until every region has taken writes that were sent after this call. */
  private void awaitRounds() throws Exception {
    long due = rounds.get() + 3;
    workers.await(() -> rounds.get() >= due);
  }

  private void finish() throws Exception {
    awaitRounds();
    workers.close();
    ledger.checkScan(table, new Scan());
  }

  /** Eldest first. */
  private List<ServerName> servers() throws IOException {
    Collection<ServerName> servers = admin.getRegionServers();
    return servers.stream().sorted(Comparator.comparingLong(ServerName::getStartCode)).toList();
  }

  private List<Long> counts() throws IOException {
    return Cluster.spread(hbase.connection, TABLE).values().stream().sorted().toList();
  }

  private static Workers.Condition unlessItFails(Workers.Condition condition) {
    return () -> {
      try {
        return condition.holds();
      } catch (IOException notYet) {
        return false;
      }
    };
  }
}
