package grampus.compat;

import static grampus.compat.Admins.assertFails;
import static grampus.compat.Admins.await;
import static grampus.compat.Cells.get;
import static grampus.compat.Cells.put;
import static grampus.compat.Fixture.newName;
import static grampus.compat.Fixture.schema;
import static java.util.concurrent.TimeUnit.HOURS;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.apache.hadoop.hbase.quotas.QuotaSettingsFactory.bypassGlobals;
import static org.apache.hadoop.hbase.quotas.QuotaSettingsFactory.limitNamespaceSpace;
import static org.apache.hadoop.hbase.quotas.QuotaSettingsFactory.limitTableSpace;
import static org.apache.hadoop.hbase.quotas.QuotaSettingsFactory.removeNamespaceSpaceLimit;
import static org.apache.hadoop.hbase.quotas.QuotaSettingsFactory.removeTableSpaceLimit;
import static org.apache.hadoop.hbase.quotas.QuotaSettingsFactory.throttleNamespace;
import static org.apache.hadoop.hbase.quotas.QuotaSettingsFactory.throttleRegionServer;
import static org.apache.hadoop.hbase.quotas.QuotaSettingsFactory.throttleTable;
import static org.apache.hadoop.hbase.quotas.QuotaSettingsFactory.throttleUser;
import static org.apache.hadoop.hbase.quotas.QuotaSettingsFactory.unthrottleRegionServer;
import static org.apache.hadoop.hbase.quotas.QuotaSettingsFactory.unthrottleTable;
import static org.apache.hadoop.hbase.quotas.QuotaSettingsFactory.unthrottleUser;
import static org.apache.hadoop.hbase.quotas.ThrottleType.READ_NUMBER;
import static org.apache.hadoop.hbase.quotas.ThrottleType.READ_SIZE;
import static org.apache.hadoop.hbase.quotas.ThrottleType.REQUEST_NUMBER;
import static org.apache.hadoop.hbase.quotas.ThrottleType.WRITE_NUMBER;
import static org.apache.hadoop.hbase.quotas.ThrottleType.WRITE_SIZE;
import static org.apache.hadoop.hbase.util.Bytes.toBytes;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import grampus.harness.Server.Kind;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.hadoop.hbase.DoNotRetryIOException;
import org.apache.hadoop.hbase.NamespaceDescriptor;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.Delete;
import org.apache.hadoop.hbase.client.RetriesExhaustedWithDetailsException;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.quotas.QuotaFilter;
import org.apache.hadoop.hbase.quotas.QuotaSettings;
import org.apache.hadoop.hbase.quotas.QuotaTableUtil;
import org.apache.hadoop.hbase.quotas.RpcThrottlingException;
import org.apache.hadoop.hbase.quotas.SpaceLimitingException;
import org.apache.hadoop.hbase.quotas.SpaceViolationPolicy;
import org.apache.hadoop.hbase.security.AccessDeniedException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.api.io.TempDir;

/** Limits are by the hour, so that no answer depends on how fast the test runs. */
class QuotaTest {
  private static final String NO_RETRIES = "hbase.client.retries.number=0";
  private static final String KILOBYTE = "x".repeat(1000);

  @OnEveryKind
  void throttlesCountCallsByTableUserAndNamespace(Kind kind) throws Exception {
    Guarded cluster = Guarded.shared(kind);
    Admin admin = cluster.hbase.admin;
    TableName name = inNewNamespace(cluster).getName();
    try (Connection boss = Guarded.connect(cluster.hbase, "boss", NO_RETRIES);
        Connection deputy = Guarded.connect(cluster.hbase, "deputy", NO_RETRIES)) {
      Table table = boss.getTable(name);
      Table other = deputy.getTable(name);
      set(cluster, throttleTable(name, READ_NUMBER, 3, HOURS));
      assertEquals("2 of 2", passes(2, () -> table.get(get("r"))));
      assertEquals("1, then NumReadRequestsExceeded", passes(5, () -> other.get(get("r"))));
      assertEquals("5 of 5", passes(5, () -> table.put(put("r", "f:q=1"))));
      assertEquals(1, admin.getQuota(new QuotaFilter().setTableFilter(name.toString())).size());

      assertTrue(admin.switchRpcThrottle(false));
      assertEquals("5 of 5", passes(5, () -> table.get(get("r"))));
      assertFalse(admin.switchRpcThrottle(true));
      set(cluster, bypassGlobals("deputy", true));
      assertEquals("5 of 5", passes(5, () -> other.get(get("r"))));
      set(cluster, unthrottleTable(name), bypassGlobals("deputy", false),
          throttleUser("boss", name.getNamespaceAsString(), WRITE_NUMBER, 1, HOURS),
          throttleUser("boss", name, WRITE_NUMBER, 2, HOURS));
      assertEquals("2, then NumWriteRequestsExceeded", passes(5, () -> table.put(put("r", "f:q=1"))));
      assertEquals("5 of 5", passes(5, () -> other.put(put("r", "f:q=1"))));

      set(cluster, throttleNamespace(name.getNamespaceAsString(), REQUEST_NUMBER, 5, HOURS));
      assertEquals("2, then NumRequestsExceeded", passes(5, () -> other.get(List.of(get("r"), get("s")))));
    }
  }

  @OnEveryKind
  void aSpaceQuotaAppliesItsPolicyUntilItIsLifted(Kind kind) throws Exception {
    Guarded cluster = Guarded.shared(kind);
    Admin admin = cluster.hbase.admin;
    Table table = inNewNamespace(cluster);
    TableName name = table.getName();
    admin.setQuota(limitTableSpace(name, 20_000, SpaceViolationPolicy.NO_INSERTS));
    fill(admin, table);
    await("NO_INSERTS", () -> policy(() -> table.put(put("r", "f:q=1"))));
    assertEquals("", policy(() -> table.delete(new Delete(toBytes("r")))));
    long size = admin.getSpaceQuotaTableSizes().get(name);
    assertTrue(size > 30_000 && size < 45_000, size + " bytes");
    assertEquals(20_000, admin.getCurrentSpaceQuotaSnapshot(name).getLimit());
    assertTrue(QuotaTableUtil.getSnapshots(cluster.hbase.connection).get(name).getQuotaStatus().isInViolation());
    assertTrue(admin.getRegionServerSpaceQuotaSnapshots(Admins.serverOf(cluster.hbase, name)).containsKey(name));
    admin.setQuota(limitTableSpace(name, 1 << 20, SpaceViolationPolicy.NO_INSERTS));
    await("", () -> policy(() -> table.put(put("r", "f:q=1"))));

    admin.setQuota(limitTableSpace(name, 20_000, SpaceViolationPolicy.DISABLE));
    await(true, () -> admin.isTableDisabled(name));
    assertFails(AccessDeniedException.class, () -> admin.enableTable(name));
    admin.setQuota(removeTableSpaceLimit(name));
    await(true, () -> admin.isTableEnabled(name));

    Table other = inNewNamespace(cluster);
    String namespace = other.getName().getNamespaceAsString();
    fill(admin, other);
    admin.setQuota(limitNamespaceSpace(namespace, 20_000, SpaceViolationPolicy.NO_WRITES));
    await("NO_WRITES", () -> policy(() -> other.delete(new Delete(toBytes("r")))));
    assertTrue(other.exists(get("1")));
    admin.setQuota(limitNamespaceSpace(namespace, 1 << 20, SpaceViolationPolicy.NO_WRITES));
    await("", () -> policy(() -> other.put(put("r", "f:q=1"))));
    admin.setQuota(removeNamespaceSpaceLimit(namespace));
  }

  @Test
  void bytesAreChargedAsTheyAreSent() throws Exception {
    Guarded cluster = Guarded.shared(Kind.DIRECTORY);
    Table own = cluster.hbase.create(schema("f"));
    fill(cluster.hbase.admin, own);
    set(cluster, throttleTable(own.getName(), WRITE_SIZE, 3500, HOURS),
        throttleTable(own.getName(), READ_SIZE, 5000, HOURS));
    try (Connection boss = Guarded.connect(cluster.hbase, "boss", NO_RETRIES)) {
      Table table = boss.getTable(own.getName());
      assertEquals("3, then WriteSizeExceeded", passes(9, () -> table.put(put("r", "f:q=" + KILOBYTE))));
      assertEquals("5, then ReadSizeExceeded", passes(9, () -> table.get(get("1"))));
    }
    // The client waits as long as it is told to, and loses no row.
    set(cluster, throttleTable(own.getName(), READ_SIZE, 25_000, SECONDS));
    assertEquals(31, Cells.scan(own, new Scan()).size());
  }

  @Test
  void otherThrottlesCanGiveWayToTheServers() throws Exception {
    Guarded cluster = Guarded.shared(Kind.DIRECTORY);
    Admin admin = cluster.hbase.admin;
    TableName name = cluster.hbase.create(schema("f")).getName();
    assertFails(DoNotRetryIOException.class, () -> admin.exceedThrottleQuotaSwitch(true));
    try (Connection boss = Guarded.connect(cluster.hbase, "boss", NO_RETRIES)) {
      set(cluster, throttleUser("boss", READ_NUMBER, 1, HOURS),
          throttleRegionServer("all", REQUEST_NUMBER, 100_000, SECONDS));
      assertFalse(admin.exceedThrottleQuotaSwitch(true));
      assertEquals("5 of 5", passes(5, () -> boss.getTable(name).get(get("r"))));
      assertTrue(admin.exceedThrottleQuotaSwitch(false));
      assertEquals("0, then NumReadRequestsExceeded", passes(5, () -> boss.getTable(name).get(get("r"))));
    } finally {
      set(cluster, unthrottleUser("boss"), unthrottleRegionServer("all"));
    }
  }

  @Test
  void snapshotsLoadsAndCompactionsCount(@TempDir Path folder) throws Exception {
    Fixture hbase = Guarded.shared(Kind.DIRECTORY).hbase;
    Table table = hbase.create(schema("f"));
    TableName name = table.getName();
    fill(hbase.admin, table);
    hbase.admin.setQuota(limitTableSpace(name, 38_000, SpaceViolationPolicy.NO_WRITES_COMPACTIONS));
    String file = BulkLoadTest.write(hbase, new org.apache.hadoop.fs.Path(folder + "/file"), "f", "z");
    assertEquals("NO_WRITES_COMPACTIONS", policy(() -> BulkLoadTest.load(hbase.connection, table, "token", file)));

    hbase.admin.snapshot(name.toString(), name);
    hbase.admin.disableTable(name);
    hbase.admin.truncateTable(name, false);
    table.put(put("r", "f:q=1"));
    hbase.admin.flush(name);
    await("NO_WRITES_COMPACTIONS", () -> policy(() -> table.put(put("r", "f:q=1"))));
    hbase.admin.flush(name);
    assertTrue(Admins.assertFails(IOException.class, () -> hbase.admin.majorCompact(name)).contains("space quota"));
    assertEquals(0, hbase.admin.getLastMajorCompactionTimestamp(name));
    assertTrue(QuotaTableUtil.getObservedSnapshotSizes(hbase.connection).get(name.toString()) > 30_000);
    hbase.admin.deleteSnapshot(name.toString());
    await("", () -> policy(() -> table.put(put("r", "f:q=1"))));

    hbase.admin.disableTable(name);
    hbase.admin.deleteTable(name);
    assertEquals(List.of(), hbase.admin.getQuota(new QuotaFilter().setTableFilter(name.toString())));
  }

  private static Table inNewNamespace(Guarded cluster) throws IOException {
    String namespace = newName();
    cluster.hbase.admin.createNamespace(NamespaceDescriptor.create(namespace).build());
    return cluster.hbase.create(schema(TableName.valueOf(namespace, "t"), "f"));
  }

  private static void fill(Admin admin, Table table) throws IOException {
    table.put(IntStream.range(0, 30).mapToObj(row -> put("" + row, "f:q=" + KILOBYTE)).toList());
    admin.flush(table.getName());
  }

  /** HBase reads them on a timer, and says nothing when it has. */
  private static void set(Guarded cluster, QuotaSettings... settings) throws Exception {
    for (QuotaSettings setting : settings) {
      cluster.hbase.admin.setQuota(setting);
    }
    Thread.sleep(cluster.hbase.server.kind() == Kind.HBASE ? 2000 : 0);
  }

  private static String passes(int tries, Executable call) {
    for (int passed = 0; passed < tries; passed++) {
      RpcThrottlingException refusal = thrown(RpcThrottlingException.class, call);
      if (refusal != null) {
        assertTrue(refusal.getWaitInterval() > 1000, refusal.toString());
        return passed + ", then " + refusal.getType();
      }
    }
    return tries + " of " + tries;
  }

  private static String policy(Executable call) {
    SpaceLimitingException refusal = thrown(SpaceLimitingException.class, call);
    return refusal == null ? "" : refusal.getViolationPolicy();
  }

  /** Null if the call succeeds. */
  private static <T extends Throwable> T thrown(Class<T> expected, Executable call) {
    try {
      call.execute();
      return null;
    } catch (Throwable thrown) {
      Throwable first = thrown instanceof RetriesExhaustedWithDetailsException batch ? batch.getCause(0) : thrown;
      return Stream.iterate(first, Objects::nonNull, Throwable::getCause).filter(expected::isInstance)
          .map(expected::cast).findFirst().orElseThrow(() -> new AssertionError(thrown));
    }
  }
}
