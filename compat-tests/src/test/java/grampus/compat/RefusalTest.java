package grampus.compat;

import static grampus.compat.Admins.anyServer;
import static grampus.compat.Admins.assertFails;
import static grampus.compat.Cells.F;
import static grampus.compat.Cells.Q;
import static grampus.compat.Cells.get;
import static grampus.compat.Cells.put;
import static grampus.compat.Cells.read;
import static grampus.compat.Cells.scan;
import static grampus.compat.Fixture.schema;
import static org.apache.hadoop.hbase.util.Bytes.toBytes;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertLinesMatch;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import grampus.harness.Server;
import grampus.harness.Server.Kind;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.hbase.CompareOperator;
import org.apache.hadoop.hbase.DoNotRetryIOException;
import org.apache.hadoop.hbase.ServerName;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.TableNotFoundException;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.AsyncConnection;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.ServiceCaller;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.filter.Filter;
import org.apache.hadoop.hbase.filter.FilterBase;
import org.apache.hadoop.hbase.filter.FilterList;
import org.apache.hadoop.hbase.filter.RegexStringComparator;
import org.apache.hadoop.hbase.filter.ValueFilter;
import org.apache.hadoop.hbase.protobuf.generated.MultiRowMutationProtos.MultiRowMutationService;
import org.apache.hadoop.hbase.protobuf.generated.MultiRowMutationProtos.MutateRowsRequest;
import org.apache.hadoop.hbase.protobuf.generated.MultiRowMutationProtos.MutateRowsResponse;
import org.apache.hadoop.hbase.quotas.QuotaFilter;
import org.apache.hadoop.hbase.quotas.QuotaSettingsFactory;
import org.apache.hadoop.hbase.replication.ReplicationPeerConfig;
import org.apache.hadoop.hbase.security.access.GetUserPermissionsRequest;
import org.apache.hadoop.hbase.security.access.Permission;
import org.apache.hadoop.hbase.security.access.UserPermission;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

/** What cannot be done is refused with its cause, by an exception that the client does not retry. */
class RefusalTest {
  /** No server has this class. */
  public static final class HomeMadeFilter extends FilterBase {}

  @OnEveryServer
  void anUnknownFilterClass(Fixture hbase) throws IOException {
    Table table = hbase.create(schema("f"));
    assertRefused("HomeMadeFilter", () -> table.get(get("r").setFilter(new HomeMadeFilter())));
    assertRefused("HomeMadeFilter", () -> scan(table, new Scan().setFilter(new FilterList(new HomeMadeFilter()))));
  }

  @OnEveryServer
  void anOversizeCell(Fixture hbase) throws IOException {
    try (Fixture unchecked = new Fixture(hbase.server, "hbase.client.keyvalue.maxsize=0")) {
      Table table = unchecked.create(schema("f"));
      assertRefused("exceeds limit of 10485760 bytes",
          () -> table.put(put("r", "f:small=v").addColumn(F, Q, new byte[10 << 20])));
      assertEquals("", read(table, "r"));
    }
  }

  @OnEveryStorage
  void aRunawayRegex(Kind kind) throws IOException {
    try (Fixture hbase = new Fixture(Server.shared(kind))) {
      Table table = hbase.create(schema("f"));
      table.put(put("r", "f:q=" + "a".repeat(100) + "!b"));
      String pattern = "^(a|aa)+\\1b";
      Filter filter = new ValueFilter(CompareOperator.EQUAL, new RegexStringComparator(pattern));
      assertRefused("(a|aa)+", () -> scan(table, new Scan().setFilter(filter)));
      assertRefused("(a|aa)+", () -> table.get(get("r").setFilter(filter)));
      assertTrue(table.exists(get("r")));
    }
  }

  @Test
  @SuppressWarnings("deprecation")
  void whatNeedsAnAbsentFeature() throws IOException {
    try (Fixture hbase = new Fixture(Server.shared(Kind.DIRECTORY)); AsyncConnection async = Admins.connect(hbase)) {
      TableName table = hbase.create(schema("f")).getName();
      ServerName server = anyServer(hbase.admin);
      for (Admin admin : List.of(hbase.admin, Admins.awaited(async.getAdmin()))) {
        assertReplicationAbsent(admin, table);
        assertAllFail("hbase.quota.enabled", () -> admin.setQuota(QuotaSettingsFactory.unthrottleTable(table)),
            () -> admin.switchRpcThrottle(true), () -> admin.exceedThrottleQuotaSwitch(true));
        assertEquals(Map.of(), admin.getSpaceQuotaTableSizes());
        assertEquals(Map.of(), admin.getRegionServerSpaceQuotaSnapshots(server));
        assertNull(admin.getCurrentSpaceQuotaSnapshot(table));
        Permission read = Permission.newBuilder().withActions(Permission.Action.READ).build();
        assertAllFail("hbase.security.authorization", () -> admin.grant(new UserPermission("ann", read), false),
            () -> admin.revoke(new UserPermission("ann", read)), () -> admin.hasUserPermissions(List.of(read)),
            () -> admin.getUserPermissions(GetUserPermissionsRequest.newBuilder().build()));
        assertAbsent("the procedure any", () -> admin.execProcedureWithReturn("any", "any", Map.of()),
            () -> hbase.admin.execProcedureWithRet("any", "any", Map.of()));
      }
      // Clients find no table of quotas, as on HBase until they are switched on.
      assertFails(TableNotFoundException.class, () -> async.getAdmin().getQuota(new QuotaFilter()).join());
      assertEquals(List.of(), hbase.admin.getQuota(new QuotaFilter()));
      assertFails(TableNotFoundException.class, () -> hbase.admin.getQuotaRetriever(new QuotaFilter()).next());
      assertTrue(assertFails(IOException.class, hbase.connection.getHbck()::runHbckChore).contains("implement HBCK"));

      MutateRowsRequest request = MutateRowsRequest.getDefaultInstance();
      ServiceCaller<MultiRowMutationService, MutateRowsResponse> caller =
          (stub, controller, done) -> stub.mutateRows(controller, request, done);
      assertAbsent("the coprocessor endpoint MultiRowMutationService",
          () -> MultiRowMutationService.newBlockingStub(hbase.admin.coprocessorService()).mutateRows(null, request),
          () -> MultiRowMutationService.newBlockingStub(hbase.admin.coprocessorService(server))
              .mutateRows(null, request),
          () -> async.getAdmin().coprocessorService(MultiRowMutationService::newStub, caller).join());
    }
  }

  @Test
  void anImpossibleChange() throws IOException {
    try (Fixture hbase = new Fixture(Server.shared(Kind.DIRECTORY))) {
      TableName table = hbase.create(schema("fg")).getName();
      assertRefused("reopening", () -> hbase.admin.modifyTable(schema(table, "f").build(), false));
      assertRefused("at most 16", () -> hbase.admin.modifyTable(schema(table, "fg").setRegionReplication(17).build()));
      TableName replicated = hbase.create(schema("f").setRegionReplication(2)).getName();
      assertRefused("replica", () -> hbase.admin.unassign(hbase.admin.getRegions(replicated).get(1).getRegionName()));
      assertRefused("DEFAULT or FILE", () -> hbase.admin.modifyTableStoreFileTracker(table, "com.example.Own"));
      assertRefused("hbase:meta", () -> hbase.admin.deleteColumnFamily(TableName.META_TABLE_NAME, toBytes("table")));
    }
  }

  @Test
  void aMissingBucket() throws IOException {
    assertStartRefused("no-such-bucket", Server.bucket().data("s3://no-such-bucket/prefix"));
  }

  @Test
  void badCredentials() throws IOException {
    assertStartRefused("credentials", Server.bucket().environment("AWS_SECRET_ACCESS_KEY", "wrong"));
    assertStartRefused("credentials", Server.bucket().environment("AWS_ACCESS_KEY_ID", "unknown"));
  }

  private static void assertReplicationAbsent(Admin admin, TableName table) {
    ReplicationPeerConfig peer = ReplicationPeerConfig.newBuilder().setClusterKey("127.0.0.1:1:/hbase").build();
    Map<TableName, List<String>> families = Map.of(table, List.of("f"));
    assertAbsent("replication", () -> admin.addReplicationPeer("1", peer), () -> admin.removeReplicationPeer("1"),
        () -> admin.enableReplicationPeer("1"), () -> admin.disableReplicationPeer("1"),
        () -> admin.isReplicationPeerEnabled("1"), () -> admin.getReplicationPeerConfig("1"),
        () -> admin.updateReplicationPeerConfig("1", peer), () -> admin.appendReplicationPeerTableCFs("1", families),
        () -> admin.removeReplicationPeerTableCFs("1", families), () -> admin.replicationPeerModificationSwitch(false),
        admin::isReplicationPeerModificationEnabled);
  }

  private static void assertAbsent(String feature, Executable... calls) {
    assertAllFail("Grampus does not implement " + feature, calls);
  }

  private static void assertAllFail(String cause, Executable... calls) {
    for (Executable call : calls) {
      String message = assertFails(DoNotRetryIOException.class, call);
      assertTrue(message.contains(cause), message);
    }
  }

  private static void assertRefused(String cause, Executable call) {
    String message = assertThrows(DoNotRetryIOException.class, call).getMessage();
    assertTrue(message.contains(cause), message);
  }

  private static void assertStartRefused(String cause, Server server) throws IOException {
    try (server) {
      assertNotEquals(0, server.launch().awaitExit());
      assertLinesMatch(List.of(".*" + cause + ".*"), server.log().lines().toList(), server.log());
    }
  }
}
