package grampus.compat;

import static grampus.compat.Admins.anyServer;
import static grampus.compat.Admins.assertFails;
import static grampus.compat.Admins.await;
import static grampus.compat.Admins.regionName;
import static grampus.compat.Admins.serverOf;
import static grampus.compat.Admins.startKeys;
import static grampus.compat.Cells.F;
import static grampus.compat.Cells.get;
import static grampus.compat.Cells.put;
import static grampus.compat.Cells.read;
import static grampus.compat.Cells.scan;
import static grampus.compat.Fixture.schema;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import grampus.harness.Checkout;
import grampus.harness.Server;
import grampus.harness.Server.Kind;
import java.io.IOException;
import java.io.InputStream;
import java.lang.reflect.Method;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.hadoop.hbase.DoNotRetryIOException;
import org.apache.hadoop.hbase.RegionMetrics;
import org.apache.hadoop.hbase.ServerName;
import org.apache.hadoop.hbase.ServerTask;
import org.apache.hadoop.hbase.Size;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.AsyncAdmin;
import org.apache.hadoop.hbase.client.AsyncConnection;
import org.apache.hadoop.hbase.client.BalanceRequest;
import org.apache.hadoop.hbase.client.BalanceResponse;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.LogQueryFilter;
import org.apache.hadoop.hbase.client.MasterSwitchType;
import org.apache.hadoop.hbase.client.OnlineLogRecord;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.ServerType;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.client.security.SecurityCapability;
import org.apache.hadoop.hbase.io.compress.Compression;
import org.apache.hadoop.hbase.util.Bytes;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Switches, status, logs, settings and stops, through both admins. */
class AdminServerTest {
  /** Sets a switch, and says how it was. */
  private interface Switch {
    boolean set(boolean isOn) throws IOException;
  }

  @OnEveryAdmin
  void switchesOffAndOn(Fixture hbase, Admin admin) throws Exception {
    assertSwitches(on -> admin.balancerSwitch(on, true), admin::isBalancerEnabled);
    assertSwitches(admin::normalizerSwitch, admin::isNormalizerEnabled);
    assertSwitches(on -> admin.splitSwitch(on, true), admin::isSplitEnabled);
    assertSwitches(on -> admin.mergeSwitch(on, true), admin::isMergeEnabled);
    assertSwitches(on -> admin.snapshotCleanupSwitch(on, true), admin::isSnapshotCleanupEnabled);
    assertSwitches(admin::catalogJanitorSwitch, admin::isCatalogJanitorEnabled);
    assertSwitches(admin::cleanerChoreSwitch, admin::isCleanerChoreEnabled);
    BalanceResponse balanced = admin.balance(BalanceRequest.newBuilder().setDryRun(true).build());
    assertEquals(List.of(true, 0), List.of(balanced.isBalancerRan(), balanced.getMovesCalculated()));
    assertTrue(admin.runCatalogJanitor() >= 0);
  }

  @OnEveryServer
  @SuppressWarnings("deprecation")
  void servesTheOlderNames(Fixture hbase) throws Exception {
    Admin admin = hbase.admin;
    assertSwitches(on -> admin.setBalancerRunning(on, true), admin::balancer);
    assertSwitches(admin::setNormalizerRunning, admin::normalize);
    assertSwitches(admin::enableCatalogJanitor, admin::isCatalogJanitorEnabled);
    assertSwitches(admin::setCleanerChoreRunning, admin::isCleanerChoreEnabled);
    assertSwitches(on -> admin.setSplitOrMergeEnabled(on, true, MasterSwitchType.MERGE)[0],
        () -> admin.isSplitOrMergeEnabled(MasterSwitchType.MERGE));
    assertTrue(admin.runCatalogScan() >= 0);
    assertEquals(hbase.server.rpcPorts().size(), admin.getClusterStatus().getServersSize());
    assertEquals(0, admin.getMasterCoprocessors().length);
  }

  @OnEveryAdmin
  void describesItsServers(Fixture hbase, Admin admin) throws IOException {
    ServerName server = anyServer(admin);
    assertEquals(hbase.server.rpcPorts(), admin.getRegionServers(true).stream().map(ServerName::getPort).toList());
    assertEquals(hbase.server.rpcPorts().size() - 1, admin.getBackupMasters().size());
    assertEquals(hbase.server.masterPort(), admin.getMaster().getPort());
    assertEquals(hbase.server.kind() == Kind.HBASE ? 0 : hbase.server.httpPort(), admin.getMasterInfoPort());
    assertFalse(admin.isMasterInMaintenanceMode() || admin.isRpcThrottleEnabled());
    assertEquals(List.of(SecurityCapability.SIMPLE_AUTHENTICATION), admin.getSecurityCapabilities());
    assertEquals(List.of(server), admin.clearDeadServers(List.of(server)));
    admin.recommissionRegionServer(server, List.of());
    for (Collection<?> none : List.of(admin.listDeadServers(), admin.listUnknownServers(),
        admin.listDecommissionedRegionServers(), admin.getMasterCoprocessorNames(), admin.listReplicationPeers(),
        admin.listReplicatedTableCFs(), admin.getLogEntries(null, "BALANCER_DECISION", ServerType.MASTER, 9, null))) {
      assertEquals(0, none.size());
    }
  }

  @OnEveryAdmin
  void countsRequestsAndBytes(Fixture hbase, Admin admin) throws Exception {
    Table table = hbase.create(schema("f").modifyColumnFamily(
        ColumnFamilyDescriptorBuilder.newBuilder(F).setCompressionType(Compression.Algorithm.GZ).build()));
    ServerName server = serverOf(hbase, table.getName());
    Callable<RegionMetrics> region = () -> admin.getRegionMetrics(server, table.getName()).get(0);
    table.put(IntStream.range(0, 5).mapToObj(n -> put("r" + n, "f:q=" + "v".repeat(700_000))).toList());
    assertEquals(5, region.call().getWriteRequestCount());
    assertEquals(3, region.call().getMemStoreSize().get(Size.Unit.MEGABYTE));

    admin.flush(table.getName());
    assertEquals(5, scan(table, new Scan()).size());
    RegionMetrics flushed = region.call();
    assertEquals(5, flushed.getReadRequestCount());
    assertEquals(List.of(0.0, 1.0, 3.0),
        Stream.of(flushed.getMemStoreSize(), flushed.getStoreFileSize(), flushed.getUncompressedStoreFileSize())
            .map(size -> size.get(Size.Unit.MEGABYTE)).toList());
    assertTrue(flushed.getCompletedSequenceId() > 0);

    Callable<Long> total = () -> admin.getClusterMetrics().getLiveServerMetrics().get(server).getRequestCount();
    await(true, () -> total.call() >= 10);
    long before = total.call();
    admin.disableTable(table.getName());
    assertTrue(total.call() >= before, "the count outlives the region");
  }

  @OnEveryAdmin
  @SuppressWarnings("deprecation")
  void listsProceduresAndLocks(Fixture hbase, Admin admin) throws IOException {
    hbase.create(schema("f"));
    assertTrue(admin.getProcedures().matches(".*procedure.CreateTableProcedure\"[^{]*\"state\":\"SUCCESS\".*"));
    assertEquals("[]", admin.getLocks());
    assertFalse(admin.abortProcedure(Long.MAX_VALUE, true));
  }

  @OnEveryKind
  @SuppressWarnings("deprecation")
  void logsLargeResponses(Kind kind) throws Exception {
    try (Server server = Server.of(kind).setting("hbase.regionserver.slowlog.buffer.enabled", true)
            .setting("hbase.ipc.warn.response.size", 500_000).start();
        Fixture hbase = new Fixture(server); AsyncConnection async = Admins.connect(hbase)) {
      Table table = hbase.create(schema("f"));
      table.put(put("large", "f:q=" + "v".repeat(600_000)));
      String region = Bytes.toStringBinary(regionName(hbase, table.getName(), "large"));
      for (Admin admin : List.of(hbase.admin, Admins.awaited(async.getAdmin()))) {
        Set<ServerName> servers = Set.of(anyServer(admin));
        LogQueryFilter filter = new LogQueryFilter();
        filter.setType(LogQueryFilter.Type.LARGE_LOG);
        filter.setTableName(table.getName().toString());
        assertEquals(List.of(true), admin.clearSlowLogResponses(servers));
        read(table, "large");
        table.get(List.of(get("large"), get("other")));

        await(2, () -> admin.getSlowLogResponses(servers, filter).size());
        List<OnlineLogRecord> newestFirst = admin.getSlowLogResponses(servers, filter);
        assertEquals(List.of("region= " + region + ", for 2 action(s)", "region= " + region + ", row= large"),
            newestFirst.stream().map(OnlineLogRecord::getParam).toList());
        OnlineLogRecord batch = newestFirst.get(0);
        assertEquals(List.of("Multi", 2, System.getProperty("user.name")),
            List.of(batch.getMethodName(), batch.getMultiGetsCount(), batch.getUserName()));
        assertTrue(batch.getResponseSize() > 600_000 && batch.getClientAddress().startsWith("127.0.0.1:"));
        assertEquals(List.of(), admin.getLogEntries(servers, "SLOW_LOG", ServerType.REGION_SERVER, 9, Map.of()));
        filter.setUserName("nobody");
        assertEquals(2, admin.getSlowLogResponses(servers, filter).size());
        filter.setFilterByOperator(LogQueryFilter.FilterByOperator.AND);
        assertEquals(List.of(), admin.getSlowLogResponses(servers, filter));
      }
    }
  }

  @Test
  void listsAndLogsASlowCall() throws Exception {
    try (Server server = Server.directory().setting("hbase.regionserver.slowlog.buffer.enabled", true)
            .setting("hbase.ipc.warn.response.time", 500).start();
        Fixture hbase = new Fixture(server)) {
      Table table = hbase.create(schema("f"));
      table.put(put("r", "f:q=v"));
      hbase.admin.flush(table.getName());
      assertTrue(processList(server, "general").matches(".*\"Flushing " + table.getName() + ",[^}]*\"COMPLETE\".*"));
      ServerName name = anyServer(hbase.admin);
      assertEquals(List.of(ServerTask.State.COMPLETE), hbase.admin.getClusterMetrics().getLiveServerMetrics().get(name)
          .getTasks().stream().map(ServerTask::getState).toList());

      // Reading the settings waits for as long as the test does not write them.
      Path pipe = server.dataDirectory().resolveSibling("site.xml");
      Files.writeString(pipe, "<configuration/>");
      server.stop();
      server.arguments("--config", pipe.toString()).start();
      Files.delete(pipe);
      assertEquals(0, new ProcessBuilder("mkfifo", pipe.toString()).start().waitFor());
      try (AsyncConnection async = Admins.connect(hbase)) {
        CompletableFuture<?> update = async.getAdmin().updateConfiguration(name);
        await(true, () -> processList(server, "rpc").contains("UpdateConfiguration from "));
        assertEquals("[]", processList(server, "operation"));
        Files.writeString(pipe, "<configuration/>");
        update.join();
      }
      assertEquals("[]", processList(server, "rpc"));
      assertTrue(hbase.admin.getLogEntries(Set.of(name), "SLOW_LOG", ServerType.REGION_SERVER, 9, Map.of()).toString()
          .contains("UpdateConfiguration"));
    }
  }

  @Test
  void readsItsSettingsAgain(@TempDir Path folder) throws Exception {
    Path site = Files.writeString(folder.resolve("hbase-site.xml"), "<configuration/>");
    try (Server server = Server.directory("--config", site.toString()).start(); Fixture hbase = new Fixture(server)) {
      Table table = hbase.create(schema("f"));
      Put large = put("r", "f:q=" + "v".repeat(2000));
      table.put(large);

      Files.writeString(site, """
          <configuration>
            <property name="grampus.hbase.version" value="2.4.17"/>
            <property name="hbase.server.keyvalue.maxsize" value="1000"/>
            <property name="hbase.master.snapshot.ttl" value="9000"/>
            <property name="hbase.normalizer.period" value="20"/>
            <property name="hbase.table.normalization.enabled" value="true"/>
            <property name="hbase.normalizer.merge.min_region_age.days" value="0"/>
            <property name="hbase.normalizer.merge.min_region_size.mb" value="0"/>
            <property name="zookeeper.znode.parent" value="/elsewhere"/>
          </configuration>""");
      hbase.admin.updateConfiguration();
      assertFails(DoNotRetryIOException.class, () -> table.put(large));
      hbase.admin.snapshot("s", table.getName());
      assertEquals(9000, hbase.admin.listSnapshots().get(0).getTtl());
      TableName empty = hbase.create(schema("f"), "a", "b").getName();
      await(List.of(""), () -> startKeys(hbase.admin, empty));
      assertTrue(server.log().contains("zookeeper.znode.parent"), server.log());

      Files.writeString(site,
          "<configuration><property name='hbase.hstore.compaction.min' value='x'/></configuration>");
      String message = assertFails(DoNotRetryIOException.class, hbase.admin::updateConfiguration);
      assertTrue(message.contains("hbase.hstore.compaction.min"), message);
      assertEquals("2.4.17", hbase.admin.getClusterMetrics().getHBaseVersion());
    }
  }

  @Test
  void looksAfterItsFiles() throws Exception {
    try (Server server = Server.directory().start(); Fixture hbase = new Fixture(server);
        AsyncConnection async = Admins.connect(hbase)) {
      for (Admin admin : List.of(hbase.admin, Admins.awaited(async.getAdmin()))) {
        Table table = hbase.create(schema("f"));
        table.put(put("r", "f:q=v"));
        List<Path> logs = files(server, "wal");
        admin.rollWALWriter(anyServer(admin));
        assertEquals(logs.size() + 1, files(server, "wal").size());
        List<Path> checkpoints = files(server, "checkpoint");
        admin.flushMasterStore();
        assertNotEquals(checkpoints, files(server, "checkpoint"));

        admin.cleanerChoreSwitch(false);
        admin.disableTable(table.getName());
        admin.deleteTable(table.getName());
        assertFalse(admin.runCleanerChore());
        assertEquals(1, files(server, "data").size());
        admin.cleanerChoreSwitch(true);
        await(List.of(), () -> admin.runCleanerChore() ? files(server, "data") : null);
      }
      Table table = hbase.create(schema("f"));
      table.put(put("before", "f:q=v"));
      hbase.admin.rollWALWriter(anyServer(hbase.admin));
      table.put(put("after", "f:q=v"));
      server.kill();
      server.start();
      assertEquals(List.of("after f:q=v", "before f:q=v"), scan(table, new Scan()));
    }
  }

  @Test
  void stopsWhenAsked() throws IOException {
    interface Stop {
      void run(Admin admin, AsyncAdmin async) throws IOException;
    }
    try (Server server = Server.directory()) {
      for (Stop stop : List.<Stop>of((admin, async) -> admin.shutdown(), (admin, async) -> admin.stopMaster(),
          (admin, async) -> admin.stopRegionServer(anyServer(admin).getAddress().toString()),
          (admin, async) -> async.shutdown().join(), (admin, async) -> async.stopMaster().join(),
          (admin, async) -> async.stopRegionServer(anyServer(admin)).join())) {
        try (Fixture hbase = new Fixture(server.start()); AsyncConnection async = Admins.connect(hbase)) {
          stop.run(hbase.admin, async.getAdmin());
          assertEquals(0, server.awaitExit());
        }
      }
    }
  }

  /** It goes by names. Overloads, and a blocking method's twin that returns a future, send the same calls. */
  @Test
  void theTestsCallEveryMethod() throws IOException {
    Path folder = Checkout.path("compat-tests/src/test/java/grampus/compat");
    StringBuilder sources = new StringBuilder();
    for (String test : List.of("AdminSchema", "AdminRegions", "AdminSnapshots", "AdminServer", "Cluster", "Refusal")) {
      sources.append(Files.readString(folder.resolve(test + "Test.java")));
    }
    Set<String> local = Set.of("abort", "isAborted", "close", "getConnection", "getConfiguration",
        "getOperationTimeout", "getSyncWaitTimeout");
    assertEquals(List.of(), Stream.of(Admin.class, AsyncAdmin.class).flatMap(type -> Stream.of(type.getMethods()))
        .map(Method::getName).distinct().filter(name -> !local.contains(name))
        .filter(name -> !Pattern.compile("admin(\\.|::)" + name.replaceFirst("Async$", "(Async)?") + "\\b")
            .matcher(sources).find()).toList());
  }

  private static void assertSwitches(Switch control, Callable<Boolean> isOn) throws Exception {
    assertTrue(control.set(false));
    assertFalse(isOn.call());
    assertFalse(control.set(true));
    await(true, isOn);
  }

  private static String processList(Server server, String filter) throws IOException {
    URI page = URI.create("http://127.0.0.1:" + server.httpPort() + "/rs-status?format=json&filter=" + filter);
    try (InputStream in = page.toURL().openStream()) {
      return Bytes.toString(in.readAllBytes());
    }
  }

  private static List<Path> files(Server server, String folder) throws IOException {
    Path root = server.dataDirectory().resolve(folder);
    try (Stream<Path> files = Files.exists(root) ? Files.walk(root) : Stream.empty()) {
      return files.filter(Files::isRegularFile).sorted().toList();
    }
  }
}
