package grampus.compat;

import static grampus.compat.Admins.anyServer;
import static grampus.compat.Admins.assertFails;
import static grampus.compat.Admins.await;
import static grampus.compat.Admins.openRegions;
import static grampus.compat.Admins.regionName;
import static grampus.compat.Admins.serverOf;
import static grampus.compat.Admins.startKeys;
import static grampus.compat.Admins.storeFiles;
import static grampus.compat.Cells.F;
import static grampus.compat.Cells.G;
import static grampus.compat.Cells.put;
import static grampus.compat.Cells.read;
import static grampus.compat.Cells.scan;
import static grampus.compat.Fixture.schema;
import static org.apache.hadoop.hbase.util.Bytes.toBytes;
import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import grampus.harness.Server;
import grampus.harness.Server.Kind;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.hadoop.hbase.CacheEvictionStats;
import org.apache.hadoop.hbase.DoNotRetryIOException;
import org.apache.hadoop.hbase.ServerName;
import org.apache.hadoop.hbase.Size;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.UnknownRegionException;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.CompactType;
import org.apache.hadoop.hbase.client.CompactionState;
import org.apache.hadoop.hbase.client.DoNotRetryRegionException;
import org.apache.hadoop.hbase.client.NormalizeTableFilterParams;
import org.apache.hadoop.hbase.client.RegionInfo;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.exceptions.MergeRegionException;
import org.apache.hadoop.hbase.regionserver.DisabledRegionSplitPolicy;
import org.apache.hadoop.hbase.regionserver.NoSuchColumnFamilyException;
import org.junit.jupiter.api.function.Executable;

/** Flushes, compactions, splits, merges and assignment, through both admins. */
class AdminRegionsTest {
  @OnEveryAdmin
  void flushes(Fixture hbase, Admin admin) throws Exception {
    Table table = hbase.create(schema("f").setCompactionEnabled(false));
    TableName name = table.getName();
    byte[] region = regionName(hbase, name, "r");
    int files = 0;
    for (Executable flush : List.<Executable>of(() -> admin.flush(name, F), () -> admin.flushRegion(region),
        () -> admin.flushRegionServer(serverOf(hbase, name)))) {
      table.put(put("r", "f:q=v"));
      assertDoesNotThrow(flush);
      assertEquals(++files, storeFiles(admin, name));
    }
    assertFails(NoSuchColumnFamilyException.class, () -> admin.flushRegion(region, G));
  }

  @OnEveryAdmin
  void compacts(Fixture hbase, Admin admin) throws Exception {
    Table table = hbase.create(schema("f"));
    TableName name = table.getName();
    byte[] region = regionName(hbase, name, "r");
    ServerName server = serverOf(hbase, name);
    List<String> named = List.of(server.toString());
    assertEquals(0, admin.getLastMajorCompactionTimestamp(name));
    for (Executable compact : List.<Executable>of(() -> admin.compact(name), () -> admin.compactRegion(region, F),
        () -> admin.compactRegionServer(server), () -> admin.majorCompact(name, F),
        () -> admin.majorCompactRegion(region), () -> admin.majorCompactRegionServer(server))) {
      assertEquals(Map.of(server, true), admin.compactionSwitch(false, named));
      while (storeFiles(admin, name) < 3) {
        table.put(put("r", "f:q=v"));
        admin.flush(name);
      }
      admin.clearCompactionQueues(server, Set.of("long", "short"));
      assertEquals(CompactionState.NONE, admin.getCompactionStateForRegion(region));
      assertEquals(Map.of(server, false), admin.compactionSwitch(true, named));
      assertDoesNotThrow(compact);
      await(1, () -> storeFiles(admin, name));
      await(CompactionState.NONE, () -> admin.getCompactionState(name));
    }
    await(true, () -> admin.getLastMajorCompactionTimestamp(name) > 0);
    assertTrue(admin.getLastMajorCompactionTimestampForRegion(region) > 0);
  }

  /** HBase 2.6 answers a MOB compaction with NotServingRegionException. */
  @OnEveryStorage
  void compactsMobFamilies(Kind kind) throws Exception {
    try (Fixture hbase = new Fixture(Server.shared(kind))) {
      Admin admin = hbase.admin;
      Table table = hbase.create(schema("f")
          .setColumnFamily(ColumnFamilyDescriptorBuilder.newBuilder(G).setMobEnabled(true).setMobThreshold(1).build()));
      for (String value : List.of("first", "second")) {
        table.put(put("r", "f:q=v g:q=" + value));
        admin.flush(table.getName());
      }
      admin.majorCompact(table.getName(), CompactType.MOB);
      await(CompactionState.NONE, () -> admin.getCompactionState(table.getName(), CompactType.MOB));
      assertEquals(3, storeFiles(admin, table.getName()), "only the MOB family's two files have become one");
      assertEquals("f:q=v g:q=second", read(table, "r"));
      assertFails(DoNotRetryIOException.class, () -> admin.compact(table.getName(), F, CompactType.MOB));
    }
  }

  @OnEveryAdmin
  @SuppressWarnings("deprecation")
  void splitsMergesAndTruncates(Fixture hbase, Admin admin) throws Exception {
    Table table = hbase.create(schema("f"), "c", "e", "g");
    TableName name = table.getName();
    assertFails(DoNotRetryIOException.class, () -> admin.splitRegion(regionName(hbase, name, "g")));
    assertFails(MergeRegionException.class,
        () -> admin.mergeRegions(regionName(hbase, name, "a"), regionName(hbase, name, "e"), false));
    admin.mergeRegions(regionName(hbase, name, "a"), regionName(hbase, name, "c"), false);
    await(List.of("", "e", "g"), () -> startKeys(admin, name));

    table.put(Stream.of("a", "e", "g", "z").map(row -> put(row, "f:q=v")).toList());
    admin.truncateRegion(regionName(hbase, name, "e"));
    admin.split(name, toBytes("m"));
    await(List.of("", "e", "g", "m"), () -> startKeys(admin, name));
    assertEquals(List.of("a f:q=v", "g f:q=v", "z f:q=v"), scan(table, new Scan()));
  }

  @OnEveryAdmin
  void aDisabledSplitPolicyRefusesEvenARequest(Fixture hbase, Admin admin) throws IOException {
    TableName name = hbase.create(schema("f").setRegionSplitPolicyClassName(DisabledRegionSplitPolicy.class.getName()))
        .getName();
    assertFails(DoNotRetryIOException.class, () -> admin.split(name, toBytes("m")));
  }

  @OnEveryAdmin
  @SuppressWarnings("deprecation")
  void assignsAndUnassigns(Fixture hbase, Admin admin) throws Exception {
    Table table = hbase.create(schema("f"));
    table.put(put("r", "f:q=v"));
    RegionInfo region = admin.getRegions(table.getName()).get(0);
    assertFails(DoNotRetryRegionException.class, () -> admin.assign(region.getRegionName()));
    for (Executable close : List.<Executable>of(() -> admin.unassign(region.getRegionName()),
        () -> hbase.admin.closeRegion(region.getRegionName(), null),
        () -> hbase.admin.closeRegionWithEncodedRegionName(region.getEncodedName(), null))) {
      assertDoesNotThrow(close);
      assertFalse(openRegions(admin).contains(region));
      assertEquals(1, admin.getClusterMetrics().getTableRegionStatesCount().get(table.getName()).getClosedRegions());
      assertFails(DoNotRetryRegionException.class, () -> admin.unassign(region.getRegionName()));
      admin.offline(region.getRegionName());
      admin.assign(region.getRegionName());
      assertTrue(openRegions(admin).contains(region));
    }
    admin.move(region.getEncodedNameAsBytes());
    admin.move(region.getEncodedNameAsBytes(), anyServer(admin));
    assertEquals("f:q=v", read(table, "r"));
    assertFails(UnknownRegionException.class, () -> admin.move(toBytes("0".repeat(32))));
  }

  @OnEveryAdmin
  void normalizes(Fixture hbase, Admin admin) throws Exception {
    Table table = hbase.create(schema("f").setNormalizationEnabled(true).setNormalizerTargetRegionSize(2)
        .setValue("hbase.normalizer.merge.min_region_age.days", "0"), "b", "c");
    TableName name = table.getName();
    table.put(List.of(put("a", "f:q=v"), put("b", "f:q=v")));
    table.put(IntStream.range(10, 21).mapToObj(n -> put("c" + n, "f:q=" + "v".repeat(500_000))).toList());
    admin.flush(name);
    await(7.0, () -> admin.getClusterMetrics().getLiveServerMetrics().values().stream()
        .flatMap(server -> server.getRegionMetrics().values().stream())
        .filter(region -> region.getNameAsString().startsWith(name + ","))
        .mapToDouble(region -> region.getStoreFileSize().get(Size.Unit.MEGABYTE)).sum());

    assertTrue(admin.normalize(new NormalizeTableFilterParams.Builder().tableNames(List.of(name)).build()));
    await(true, () -> String.join(" ", startKeys(admin, name)).matches(" c c1\\d"));
    admin.disableTable(name);
  }

  @OnEveryAdmin
  void clearsTheBlockCache(Fixture hbase, Admin admin) throws IOException {
    Table table = hbase.create(schema("f"));
    table.put(put("r", "f:q=v"));
    admin.flush(table.getName());
    assertEquals("f:q=v", read(table, "r"));
    CacheEvictionStats evicted = admin.clearBlockCache(table.getName());
    assertTrue(evicted.getEvictedBlocks() > 0 && evicted.getMaxCacheSize() > 0, evicted.toString());
    assertEquals(0, admin.clearBlockCache(table.getName()).getEvictedBlocks());
    assertEquals(List.of(), admin.getCachedFilesList(anyServer(admin)));
    assertEquals("f:q=v", read(table, "r"));
  }
}
