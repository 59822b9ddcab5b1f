package grampus.compat;

import static grampus.compat.Cells.F;
import static grampus.compat.Cells.G;
import static grampus.compat.Cells.Q;
import static grampus.compat.Cells.put;
import static grampus.compat.Fixture.schema;
import static java.util.concurrent.TimeUnit.MINUTES;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.apache.hadoop.hbase.quotas.QuotaSettingsFactory.bypassGlobals;
import static org.apache.hadoop.hbase.quotas.QuotaSettingsFactory.limitNamespaceSpace;
import static org.apache.hadoop.hbase.quotas.QuotaSettingsFactory.limitTableSpace;
import static org.apache.hadoop.hbase.quotas.QuotaSettingsFactory.throttleRegionServer;
import static org.apache.hadoop.hbase.quotas.QuotaSettingsFactory.throttleTable;
import static org.apache.hadoop.hbase.quotas.QuotaSettingsFactory.throttleUser;
import static org.apache.hadoop.hbase.quotas.QuotaSettingsFactory.unthrottleUser;
import static org.apache.hadoop.hbase.quotas.ThrottleType.READ_SIZE;
import static org.apache.hadoop.hbase.quotas.ThrottleType.REQUEST_NUMBER;
import static org.apache.hadoop.hbase.security.access.AccessControlClient.ACL_TABLE_NAME;
import static org.apache.hadoop.hbase.security.access.AccessControlClient.grant;
import static org.apache.hadoop.hbase.security.access.AccessControlClient.revoke;
import static org.apache.hadoop.hbase.security.access.Permission.Action.ADMIN;
import static org.apache.hadoop.hbase.security.access.Permission.Action.READ;
import static org.apache.hadoop.hbase.security.access.Permission.Action.WRITE;
import static org.apache.hadoop.hbase.util.Bytes.toBytes;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import grampus.harness.CommandLine;
import grampus.harness.Server;
import grampus.harness.Server.Kind;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.hbase.NamespaceDescriptor;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.quotas.QuotaSettings;
import org.apache.hadoop.hbase.quotas.QuotaTableUtil;
import org.apache.hadoop.hbase.quotas.SpaceViolationPolicy;
import org.apache.hadoop.hbase.security.access.Permission;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Moves rights and quotas from real HBase to Grampus, and a snapshot's rights back. */
@Tag("migration")
class PolicyMigrationTest {
  private static final TableName ORDERS = TableName.valueOf("shop:orders");
  private static final TableName COPY = TableName.valueOf("copy");

  @Test
  void rightsAndQuotasArriveAsHBaseLeftThem() throws Throwable {
    try (Server source = Guarded.start(Guarded.server(Kind.HBASE)); Server whole = Guarded.server(Kind.DIRECTORY);
        Server part = Guarded.server(Kind.DIRECTORY)) {
      List<String> expected;
      String ofOrders;
      try (Fixture hbase = new Fixture(source)) {
        write(hbase);
        expected = policies(hbase);
        ofOrders = rights(hbase, ORDERS);
        hbase.admin.shutdown();
      }
      source.awaitExit();

      String report = run(whole, source, "import \"$ROOT\"");
      assertTrue(report.contains("3 grants and 2 quotas") && !report.contains("Left out"), report);
      try (Fixture grampus = new Fixture(whole.start()); Connection bob = Guarded.connect(grampus, "bob")) {
        assertEquals(expected, policies(grampus));
        assertEquals("f:q=1", Cells.read(bob.getTable(ORDERS), "r"));
        grampus.admin.snapshot("back", ORDERS);
      }
      whole.stop();
      run(whole, source, "export back \"$ROOT\"");

      assertTrue(run(part, source, "import \"$ROOT\" --table shop:orders --as copy").contains("Left out"));
      run(part, source, "import \"$ROOT\" --snapshot kept");
      String refusal =
          assertThrows(IOException.class, () -> run(part, source, "import \"$ROOT\" --snapshot cells")).getMessage();
      assertTrue(refusal.contains("cell ACLs"), refusal);
      try (Fixture grampus = new Fixture(part.start())) {
        assertEquals(List.of("copy " + ofOrders, "shop:orders " + ofOrders),
            Cells.scan(grampus.connection.getTable(ACL_TABLE_NAME), new Scan()));
      }

      try (Fixture hbase = new Fixture(Guarded.start(source))) {
        hbase.admin.cloneSnapshot("back", COPY, true);
        Admins.await(ofOrders, () -> rights(hbase, COPY));
      }
    }
  }

  /** With flushes between, so that what is taken back lies in other files than what it hides. */
  private static void write(Fixture hbase) throws Throwable {
    Connection root = hbase.connection;
    hbase.admin.createNamespace(NamespaceDescriptor.create("shop").build());
    hbase.create(schema(ORDERS, "fg")).put(put("r", "f:q=1 g:q=2"));
    TableName dropped = hbase.create(schema("f")).getName();
    root.getTable(dropped).put(put("r", "f:q=1").setACL("bob", new Permission(READ)));
    hbase.admin.snapshot("cells", dropped);
    grant(root, "ann", READ, ADMIN);
    grant(root, "shop", "@team", WRITE);
    grant(root, ORDERS, "bob", F, null, READ, WRITE);
    grant(root, ORDERS, "cy", G, toBytes("a,b"), READ);
    grant(root, ORDERS, "gone", G, Q, READ);
    for (QuotaSettings quota : List.of(throttleUser("ann", REQUEST_NUMBER, 1000, SECONDS),
        throttleUser("ann", ORDERS, READ_SIZE, 1 << 20, MINUTES), throttleUser("ann", "shop", READ_SIZE, 7, MINUTES),
        throttleUser("gone", REQUEST_NUMBER, 1, SECONDS), bypassGlobals("bob", true),
        throttleTable(ORDERS, REQUEST_NUMBER, 5000, SECONDS),
        throttleRegionServer("all", REQUEST_NUMBER, 9000, SECONDS),
        limitTableSpace(ORDERS, 1 << 30, SpaceViolationPolicy.NO_INSERTS),
        limitNamespaceSpace("shop", 1L << 40, SpaceViolationPolicy.DISABLE))) {
      hbase.admin.setQuota(quota);
    }
    hbase.admin.exceedThrottleQuotaSwitch(true);
    hbase.admin.flush(ACL_TABLE_NAME);
    hbase.admin.flush(QuotaTableUtil.QUOTA_TABLE_NAME);
    revoke(root, ORDERS, "gone", G, Q, READ);
    revoke(root, ORDERS, "bob", F, null, WRITE);
    hbase.admin.setQuota(unthrottleUser("gone"));
    hbase.admin.disableTable(dropped);
    hbase.admin.deleteTable(dropped);
    hbase.admin.snapshot("kept", ORDERS);
  }

  private static List<String> policies(Fixture hbase) throws IOException {
    List<String> rows = Cells.scan(hbase.connection.getTable(ACL_TABLE_NAME), new Scan());
    rows.addAll(Cells.scan(hbase.connection.getTable(QuotaTableUtil.QUOTA_TABLE_NAME), new Scan().addFamily(Q)));
    return rows;
  }

  private static String rights(Fixture hbase, TableName table) throws IOException {
    return Cells.read(hbase.connection.getTable(ACL_TABLE_NAME), table.toString());
  }

  private static String run(Server grampus, Server hbase, String command) throws IOException {
    return CommandLine.run("grampus " + command,
        Map.of("GRAMPUS_DATA", grampus.data(), "ROOT", hbase.data() + "/root"));
  }
}
