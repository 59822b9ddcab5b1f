package grampus.compat;

import static grampus.compat.Shop.COPY;
import static grampus.compat.Shop.OBSERVED;
import static grampus.compat.Shop.ORDERS;
import static grampus.compat.Shop.TRACKED;
import static grampus.compat.Shop.row;
import static grampus.compat.Shop.versions;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import grampus.harness.Checkout;
import grampus.harness.CommandLine;
import grampus.harness.Server;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileUtil;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.CompactionState;
import org.apache.hadoop.hbase.client.Delete;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.client.TableDescriptor;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * Moves tables from real HBase to Grampus and back, with the commands of docs/migrating.md. With
 * {@code -Dgrampus.fixture=DIR} it also leaves there what the tests in src/migrate read.
 */
@Tag("migration")
class MigrationTest {
  private static final String IMPORT_ROOT = "grampus import \"$HBASE_ROOT\" --drop-coprocessors";
  private static final String IMPORT_SOME = "grampus import \"$HBASE_ROOT\" --table shop:orders,tracked";
  private static final String IMPORT_SNAPSHOT =
      "grampus import \"$HBASE_ROOT\" --snapshot orders_1 --server \"$SERVER\"";
  private static final String DISCARD = "grampus import --discard";
  private static final String EXPORT = "grampus export \"$SNAPSHOT\" \"$HBASE_ROOT\"";
  private static final String EXPORT_LIVE = EXPORT + " --server \"$SERVER\"";

  @TempDir
  private static Path scratch;
  private static Server server;
  private static Fixture hbase;
  /** That of the running HBase, and a copy made while it was stopped. */
  private static String liveRoot;
  private static Path stoppedRoot;
  private static TableDescriptor schema;
  private static final Map<TableName, List<String>> EXPECTED = new HashMap<>();

  @BeforeAll
  static void writeTables() throws Exception {
    server = Server.hbase().start();
    liveRoot = server.data() + "/root";
    try (Fixture first = new Fixture(server)) {
      Shop.write(first, scratch);
      schema = first.admin.getDescriptor(ORDERS);
      for (TableName table : List.of(ORDERS, TRACKED, OBSERVED)) {
        EXPECTED.put(table, versions(first, table));
      }
      first.admin.shutdown();
    }
    server.awaitExit();
    stoppedRoot = scratch.resolve("stopped");
    CommandLine.run("cp -a \"$FROM\" \"$TO\"", Map.of("FROM", liveRoot, "TO", stoppedRoot.toString()));
    if (System.getProperty("grampus.fixture") != null) {
      keepFixture(Path.of(System.getProperty("grampus.fixture")));
    }
    hbase = new Fixture(server.start());
  }

  @AfterAll
  static void stopHBase() throws IOException {
    hbase.close();
    server.close();
  }

  @Test
  void theManualHasTheCommandsThatAreRunHere() throws IOException {
    assertEquals(List.of(IMPORT_SNAPSHOT, IMPORT_ROOT, IMPORT_SOME, DISCARD, EXPORT_LIVE, EXPORT),
        Files.readAllLines(Checkout.path("docs/migrating.md")).stream().filter(line -> line.startsWith("grampus "))
            .map(line -> line.replaceAll(" +#.*", "")).toList());
  }

  @Test
  void aSnapshotGoesThroughARunningServerAndBack() throws Exception {
    try (Server own = Server.directory().start(); Fixture grampus = new Fixture(own)) {
      grampus.admin.compactionSwitch(false, List.of());
      assertRefused("--server", own, IMPORT_ROOT, stoppedRoot);
      assertRefused("did not stop cleanly", own, "grampus import \"$HBASE_ROOT\" --server \"$SERVER\"", liveRoot);
      run(own, IMPORT_SNAPSHOT, liveRoot, "");
      assertEquals(EXPECTED.get(ORDERS), versions(grampus, ORDERS));
      assertEquals(schema, grampus.admin.getDescriptor(ORDERS));
      assertRefused("never overwrites", own, IMPORT_SNAPSHOT, liveRoot);

      grampus.admin.snapshot("back", ORDERS);
      run(own, EXPORT_LIVE, liveRoot, "back");
      assertClone("back", EXPECTED.get(ORDERS));

      String elsewhere = scratch.resolve("elsewhere").toString();
      run(own, EXPORT_LIVE, elsewhere, "back");
      String printed = CommandLine.run("cd \"$CHECKOUT\" && java @scripts/stock/jvm.options -XX:TieredStopAtLevel=1"
          + " -cp \"$(scripts/stock/classpath org.apache.hbase:hbase-mapreduce:2.6.1-hadoop3"
          + " ch.qos.reload4j:reload4j:1.2.22)\""
          + " compat-tests/src/test/resources/migration/ReadSnapshot.java \"file://$ROOT\" back \"file://$ROOT-clone\"",
          Map.of("CHECKOUT", Checkout.path("").toString(), "ROOT", elsewhere));
      assertEquals(EXPECTED.get(ORDERS).stream().map(line -> "cell " + line).sorted().toList(),
          printed.lines().filter(line -> line.startsWith("cell ")).sorted().toList());
    }
  }

  @Test
  void aStoppedRootGoesThroughStoppedStorageAndBack() throws Exception {
    try (Server own = Server.directory()) {
      assertRefused("ConstraintProcessor", own, "grampus import \"$HBASE_ROOT\"", stoppedRoot);
      run(own, IMPORT_ROOT, stoppedRoot, "");
      assertEquals("Discarded 0 B in 0 files\n", run(own, DISCARD, "", ""));
      try (Fixture grampus = new Fixture(own.start())) {
        assertEquals("sales", grampus.admin.getNamespaceDescriptor("shop").getConfigurationValue("owner"));
        assertTrue(grampus.admin.isTableDisabled(COPY));
        grampus.admin.enableTable(COPY);
        assertEquals(EXPECTED.get(ORDERS), versions(grampus, COPY));
        for (TableName table : EXPECTED.keySet()) {
          assertEquals(EXPECTED.get(table), versions(grampus, table));
          grampus.admin.snapshot("of_" + table.getQualifierAsString(), table);
        }
      }
      assertEquals(0, own.stop());
      for (TableName table : EXPECTED.keySet()) {
        run(own, EXPORT, liveRoot, "of_" + table.getQualifierAsString());
        assertClone("of_" + table.getQualifierAsString(), EXPECTED.get(table));
      }
    }
  }

  /** The merged region has a file with rows that the compacted daughter has forgotten deleting. */
  @Test
  void deletedRowsStayDeletedAfterASplitACompactionAndAMerge() throws Exception {
    try (Server own = Server.directory().setting("hbase.hstore.compaction.min", 100).start();
        Fixture grampus = new Fixture(own)) {
      run(own, IMPORT_SNAPSHOT, stoppedRoot, "");
      Table orders = grampus.connection.getTable(ORDERS);
      Shop.putAll(orders, 2, 30, "ours");
      Shop.load(grampus, scratch, 3);
      Shop.split(grampus.admin, ORDERS, row(10));
      for (int number : new int[] {1, 8, 9, 12}) {
        orders.delete(new Delete(row(number), 100));
      }
      grampus.admin.flush(ORDERS);
      byte[] daughter = Shop.regions(grampus.admin, ORDERS).get(0).getRegionName();
      grampus.admin.majorCompactRegion(daughter);
      Shop.await(() -> grampus.admin.getCompactionStateForRegion(daughter) == CompactionState.NONE);
      grampus.admin.compactionSwitch(false, List.of());
      Shop.merge(grampus.admin, ORDERS, 0);
      orders.put(Cells.put("row33", "a:q@20=after-our-load"));
      List<String> expected = versions(grampus, ORDERS);
      assertFalse(expected.stream().anyMatch(line -> line.matches("row(01|08|09|12) .*")));
      assertTrue(expected.containsAll(List.of("row36 a:q@20=loaded3", "row33 a:q@20=after-our-load")));
      grampus.admin.snapshot("merged", ORDERS);
      assertFalse(run(own, EXPORT_LIVE, liveRoot, "merged").contains(" 0 rewritten"));
      assertClone("merged", expected);
    }
  }

  @Test
  void aBucketIsASourceADestinationAndStorage() throws Exception {
    CommandLine.upload(stoppedRoot, "hbase");
    try (Server own = Server.bucket()) {
      assertThereAndBack(own, CommandLine.inBucket("hbase"), CommandLine.inBucket("exported"));
      assertRefused("--take-over", own, IMPORT_SOME, stoppedRoot);
    }
  }

  @Test
  void hdfsIsASourceAndADestination() throws Exception {
    var root = new org.apache.hadoop.fs.Path(Hdfs.shared().uri() + "/hbase");
    Configuration configuration = new Configuration();
    var hdfs = root.getFileSystem(configuration);
    FileUtil.copy(stoppedRoot.toFile(), hdfs, root, false, configuration);
    try (Server own = Server.directory()) {
      assertThereAndBack(own, root.toString(), root + "-exported");
    }
    assertEquals(0, hdfs.listStatus(new org.apache.hadoop.fs.Path(root + "-exported/.hbase-snapshot/.tmp")).length);
  }

  /** Imports from a root, exports a snapshot, and imports that. It leaves the server running. */
  private static void assertThereAndBack(Server own, String root, String exported) throws IOException {
    run(own, IMPORT_SOME, root, "");
    try (Fixture grampus = new Fixture(own.start())) {
      assertEquals(2, grampus.admin.listTableNames().length);
      assertEquals(EXPECTED.get(TRACKED), versions(grampus, TRACKED));
      grampus.admin.snapshot("out", ORDERS);
      run(own, EXPORT_LIVE, exported, "out");
      run(own, "grampus import \"$HBASE_ROOT\" --as again --server \"$SERVER\"", exported, "");
      run(own, IMPORT_SNAPSHOT + " --as snapshot", root, "");
      for (TableName table : List.of(ORDERS, TableName.valueOf("again"), TableName.valueOf("snapshot"))) {
        assertEquals(EXPECTED.get(ORDERS), versions(grampus, table));
      }
    }
  }

  /** Also after HBase has compacted the clone, and a later write of an equal key must win. */
  private static void assertClone(String snapshot, List<String> expected) throws Exception {
    TableName clone = TableName.valueOf(snapshot);
    hbase.admin.cloneSnapshot(snapshot, clone);
    assertEquals(expected, versions(hbase, clone));
    String last = expected.stream().filter(line -> line.contains(" a:")).reduce((left, right) -> right).get();
    String changed = last + "-later";
    hbase.connection.getTable(clone).put(Cells.put(changed.split(" ")[0], changed.split(" ")[1]));
    hbase.admin.flush(clone);
    hbase.admin.majorCompact(clone);
    Shop.await(() -> hbase.admin.getCompactionState(clone) == CompactionState.NONE);
    assertEquals(expected.stream().map(line -> line.equals(last) ? changed : line).toList(), versions(hbase, clone));
  }

  private static void assertRefused(String cause, Server own, String command, Object root) {
    String message = assertThrows(IOException.class, () -> run(own, command, root, "")).getMessage();
    assertTrue(message.substring(message.indexOf("Its log ends")).contains(cause), message);
  }

  private static String run(Server own, String command, Object root, String snapshot) throws IOException {
    return CommandLine.run(command, Map.of("GRAMPUS_DATA", own.data(), "SERVER", "127.0.0.1:" + own.rpcPort(),
        "HBASE_ROOT", root.toString(), "SNAPSHOT", snapshot));
  }

  /** The root without what an import never reads, and what HBase answered. */
  private static void keepFixture(Path folder) throws IOException {
    try (Stream<Path> paths = Files.walk(stoppedRoot)) {
      for (Path file : paths.filter(Files::isRegularFile).toList()) {
        String name = stoppedRoot.relativize(file).toString();
        if (name.matches("(data|archive/data/shop|mobdir|\\.hbase-snapshot)/.*")
            && !name.matches(".*(\\.crc|/\\.links-.*|/(meta|[0-9a-f]{32})/\\.tmp/.*)")) {
          Files.createDirectories(folder.resolve("root").resolve(name).getParent());
          Files.copy(file, folder.resolve("root").resolve(name));
        }
      }
    }
    for (TableName table : EXPECTED.keySet()) {
      Files.write(folder.resolve(table.getQualifierAsString() + ".txt"), EXPECTED.get(table));
    }
  }
}
