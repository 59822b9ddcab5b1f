package grampus.compat;

import static grampus.compat.Admins.assertFails;
import static grampus.compat.Admins.await;
import static grampus.compat.Cells.F;
import static grampus.compat.Cells.G;
import static grampus.compat.Cells.Q;
import static grampus.compat.Cells.put;
import static grampus.compat.Fixture.newName;
import static grampus.compat.Fixture.schema;
import static org.apache.hadoop.hbase.security.access.AccessControlClient.ACL_TABLE_NAME;
import static org.apache.hadoop.hbase.security.access.Permission.Action.ADMIN;
import static org.apache.hadoop.hbase.security.access.Permission.Action.CREATE;
import static org.apache.hadoop.hbase.security.access.Permission.Action.READ;
import static org.apache.hadoop.hbase.security.access.Permission.Action.WRITE;
import static org.apache.hadoop.hbase.util.Bytes.toBytes;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.google.protobuf.ByteString;
import grampus.harness.Server;
import grampus.harness.Server.Kind;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.hbase.CompareOperator;
import org.apache.hadoop.hbase.DoNotRetryIOException;
import org.apache.hadoop.hbase.NamespaceDescriptor;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.CheckAndMutate;
import org.apache.hadoop.hbase.client.ClusterConnection;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.Increment;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.client.security.SecurityCapability;
import org.apache.hadoop.hbase.filter.SingleColumnValueFilter;
import org.apache.hadoop.hbase.ipc.RpcClient;
import org.apache.hadoop.hbase.ipc.RpcClientFactory;
import org.apache.hadoop.hbase.protobuf.generated.AccessControlProtos;
import org.apache.hadoop.hbase.protobuf.generated.AccessControlProtos.AccessControlService;
import org.apache.hadoop.hbase.security.AccessDeniedException;
import org.apache.hadoop.hbase.security.User;
import org.apache.hadoop.hbase.security.access.AccessControlClient;
import org.apache.hadoop.hbase.security.access.AccessControlUtil;
import org.apache.hadoop.hbase.security.access.Permission;
import org.apache.hadoop.hbase.security.access.UserPermission;
import org.apache.hadoop.hbase.security.visibility.CellVisibility;
import org.apache.hadoop.hbase.shaded.protobuf.ProtobufUtil;
import org.apache.hadoop.hbase.shaded.protobuf.RequestConverter;
import org.apache.hadoop.hbase.shaded.protobuf.generated.AdminProtos.SlowLogResponseRequest;
import org.apache.hadoop.hbase.shaded.protobuf.generated.ClientProtos.ClientService;
import org.apache.hadoop.hbase.shaded.protobuf.generated.ClientProtos.ScanRequest;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hbase.thirdparty.com.google.protobuf.DescriptorProtos.FileDescriptorProto;
import org.apache.hbase.thirdparty.com.google.protobuf.Descriptors.FileDescriptor;
import org.apache.hbase.thirdparty.com.google.protobuf.Descriptors.MethodDescriptor;
import org.apache.hbase.thirdparty.com.google.protobuf.Empty;
import org.apache.hbase.thirdparty.com.google.protobuf.ServiceException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

/** How rights come and go. {@link AccessMatrixTest} has what they allow. */
class AccessTest {
  @OnEveryKind
  void grantsMergeOrReplaceAndGoWithWhatTheyAreFor(Kind kind) throws Throwable {
    Guarded cluster = Guarded.shared(kind);
    Connection root = cluster.hbase.connection;
    Admin admin = cluster.hbase.admin;
    String namespace = newName();
    TableName table = TableName.valueOf(namespace, "t");
    admin.createNamespace(NamespaceDescriptor.create(namespace).build());
    AccessControlClient.grant(root, namespace, "ann", CREATE);
    awaitRight(cluster, "ann", Permission.newBuilder(namespace).withActions(CREATE));
    cluster.as("ann").getAdmin().createTable(schema(table, "fg").build());
    await("l:ann=RWXCA", () -> rights(cluster, table));

    AccessControlClient.grant(root, table, "bob", F, Q, READ);
    AccessControlClient.grant(root, table, "bob", F, Q, WRITE, ADMIN);
    AccessControlClient.grant(root, table, "@team", G, null, READ, WRITE);
    Permission create = Permission.newBuilder(table).withFamily(G).withActions(CREATE).build();
    admin.grant(new UserPermission("@team", create), false);
    AccessControlClient.revoke(root, table, "bob", F, Q, ADMIN);
    AccessControlClient.revoke(root, table, "ann", null, null);
    assertEquals("l:@team,g=C l:bob,f,q=RW", rights(cluster, table));
    assertEquals(List.of("@team"), AccessControlClient.getUserPermissions(root, table.toString(), "member").stream()
        .map(UserPermission::getUser).toList());

    admin.disableTable(table);
    admin.truncateTable(table, false);
    cluster.as("ann").getAdmin().deleteColumnFamily(table, G);
    // HBase 2.6.4 keeps the rights to a family that is gone.
    await((kind == Kind.HBASE ? "l:@team,g=C " : "") + "l:ann=RWXCA l:bob,f,q=RW", () -> rights(cluster, table));
    admin.disableTable(table);
    admin.deleteTable(table);
    assertEquals("l:ann=C", rights(cluster, "@" + namespace));
    admin.deleteNamespace(namespace);
    await("", () -> rights(cluster, table) + rights(cluster, "@" + namespace));
    assertTrue(admin.getSecurityCapabilities().contains(SecurityCapability.AUTHORIZATION));
  }

  @OnEveryKind
  void aSnapshotIsItsOwnersAndKeepsItsTablesRights(Kind kind) throws Throwable {
    Guarded cluster = Guarded.shared(kind);
    Admin root = cluster.hbase.admin;
    TableName table = cluster.hbase.create(schema("f").setValue("OWNER", "ann")).getName();
    AccessControlClient.grant(cluster.hbase.connection, table, "bob", null, null, ADMIN);
    awaitRight(cluster, "bob", Permission.newBuilder(table).withActions(ADMIN));
    Admin ann = cluster.as("ann").getAdmin();
    Admin bob = cluster.as("bob").getAdmin();
    String snapshot = newName();
    ann.snapshot(snapshot, table);
    assertTrue(ann.listSnapshots().stream().anyMatch(it -> it.getName().equals(snapshot)));
    assertEquals(List.of(), bob.listSnapshots());
    assertDenied(() -> bob.deleteSnapshot(snapshot));
    assertDenied(() -> ann.cloneSnapshot(snapshot, TableName.valueOf(newName())));

    TableName clone = TableName.valueOf(newName());
    root.cloneSnapshot(snapshot, clone, true);
    await("l:ann=RWXCA l:bob=A", () -> rights(cluster, clone));
    root.disableTable(table);
    ann.restoreSnapshot(snapshot, false);
    root.deleteTable(table);
    ann.cloneSnapshot(snapshot, table);
    await("l:ann=RWXCA", () -> rights(cluster, table));
    ann.deleteSnapshot(snapshot);
  }

  @OnEveryKind
  void aScannerIsItsOpenersAlone(Kind kind) throws Throwable {
    Guarded cluster = Guarded.shared(kind);
    Table table = cluster.hbase.create(schema("f"));
    table.put(List.of(put("a", "f:q=1"), put("b", "f:q=2"), put("c", "f:q=3")));
    ClientService.BlockingInterface owner = openTo(cluster, "boss", table.getName());
    byte[] region = Admins.regionName(cluster.hbase, table.getName(), "a");
    ScanRequest open = RequestConverter.buildScanRequest(region, new Scan(), 0, false);
    long id = owner.scan(null, open).getScannerId();
    ScanRequest next = ScanRequest.newBuilder().setScannerId(id).setNumberOfRows(1).build();
    ScanRequest close = ScanRequest.newBuilder().setScannerId(id).setNumberOfRows(0).setCloseScanner(true).build();
    for (String user : List.of("nobody", "deputy")) {
      ClientService.BlockingInterface other = openTo(cluster, user, table.getName());
      assertDenied(() -> other.scan(null, next));
      if (kind == Kind.HBASE) {
        // There the scanner loses its lease with that call.
        return;
      }
      assertDenied(() -> other.scan(null, close));
    }
    var controller = ((ClusterConnection) cluster.as("boss")).getRpcControllerFactory().newController();
    assertEquals(List.of(1), owner.scan(controller, next).getCellsPerResultList());
    owner.scan(null, close);
  }

  @OnEveryKind
  @SuppressWarnings("deprecation")
  void olderClientsCallAnEndpoint(Kind kind) throws Throwable {
    Guarded cluster = Guarded.shared(kind);
    TableName table = cluster.hbase.create(schema("fg").setValue("OWNER", "owner")).getName();
    var root = endpoint(cluster.hbase.connection, ACL_TABLE_NAME);
    var ann = endpoint(cluster.as("ann"), ACL_TABLE_NAME);
    AccessControlUtil.grant(null, root, "ann", table, F, null, false, READ, WRITE);
    AccessControlUtil.revoke(null, root, "ann", table, F, null, WRITE);
    await("l:ann,f=R l:owner=RWXCA", () -> rights(cluster, table));
    assertEquals(2, AccessControlUtil.getUserPermissions(null, root, table).size());
    assertDenied(() -> AccessControlUtil.grant(null, ann, "ann", table, G, null, false, READ));
    assertDenied(() -> AccessControlUtil.getUserPermissions(null, ann, table));
    await(false,
        () -> AccessControlUtil.hasPermission(null, root, table, F, null, "ann", new Permission.Action[] {WRITE}));
    await(true, () -> AccessControlUtil.hasPermission(null, ann, table, F, Q, "ann", new Permission.Action[] {READ}));

    var atTable = endpoint(cluster.as("ann"), table);
    atTable.checkPermissions(null, toRead(table, "f"));
    assertDenied(() -> atTable.checkPermissions(null, toRead(table, "g")));
    assertFails(DoNotRetryIOException.class, () -> ann.checkPermissions(null, toRead(table, "f")));
  }

  @OnEveryKind
  void theShellSetsRightsAndQuotas(Kind kind) throws Exception {
    ShellTest.play("shell-guarded", Guarded.shared(kind).hbase.server);
  }

  /** HBase allows most of these, or takes them and does nothing. */
  @Test
  void whatWouldLeakOrBeDroppedIsRefused() throws Throwable {
    Guarded cluster = Guarded.shared(Kind.DIRECTORY);
    Table own = cluster.hbase.create(schema("fg"));
    AccessControlClient.grant(cluster.hbase.connection, own.getName(), "ann", null, null, WRITE);
    Table table = cluster.as("ann").getTable(own.getName());
    byte[] row = toBytes("r");
    var filter = new SingleColumnValueFilter(F, Q, CompareOperator.GREATER, toBytes("5"));
    assertDenied(() -> table.checkAndMutate(CheckAndMutate.newBuilder(row).ifMatches(filter).build(put("r", "g:q=1"))));
    assertDenied(() -> table.checkAndMutate(
        CheckAndMutate.newBuilder(row).ifEquals(F, Q, row).build(new Increment(row).addColumn(G, Q, 1))));
    assertDenied(() -> cluster.as("ann").getAdmin().compact(own.getName()));
    assertDenied(() -> cluster.as("ann").getAdmin().snapshotCleanupSwitch(false, true));
    var server = ((ClusterConnection) cluster.as("ann")).getAdmin(Admins.serverOf(cluster.hbase, own.getName()));
    assertDenied(() -> server.getSlowLogResponses(null, SlowLogResponseRequest.getDefaultInstance()));
    var slowLog = RequestConverter.buildSlowLogResponseRequest(Map.of(), 1, "SLOW_LOG");
    assertDenied(() -> server.getLogEntries(null, slowLog));

    assertRefused("cell ACLs", () -> own.put(put("r", "f:q=1").setACL("bob", new Permission(READ))));
    assertRefused("visibility labels", () -> own.put(put("r", "f:q=1").setCellVisibility(new CellVisibility("top"))));
    assertRefused("needs a family",
        () -> AccessControlClient.grant(cluster.hbase.connection, own.getName(), "bob", null, Q, READ));
    assertRefused("no comma", () -> AccessControlClient.grant(cluster.hbase.connection, "ann,f", READ));
    assertEquals("", Cells.read(own, "r"));
  }

  @Test
  void onlyNodesCallEachOtherAndOnlyAdminsImport() throws Throwable {
    Fixture hbase = Guarded.shared(Kind.DIRECTORY).hbase;
    try (RpcClient client = RpcClientFactory.createClient(hbase.configuration(), "any")) {
      for (String call : List.of("boss MasterService GrampusCluster", "boss MasterService GrampusRelay",
          "boss AdminService GrampusLoad", "ann MasterService GrampusMigrate")) {
        String[] parts = call.split(" ");
        var channel = client.createBlockingRpcChannel(Admins.anyServer(hbase.admin),
            User.create(UserGroupInformation.createRemoteUser(parts[0])), 60_000);
        Empty empty = Empty.getDefaultInstance();
        assertDenied(() -> channel.callBlockingMethod(method(parts[1], parts[2]), null, empty, empty));
      }
    }
  }

  @Test
  void aRevocationHoldsAtOnceAndAfterAKillAndIsAudited() throws Throwable {
    try (Server server = Guarded.server(Kind.DIRECTORY).start(); Fixture root = new Fixture(server);
        Connection ann = Guarded.connect(root, "ann")) {
      TableName name = root.create(schema("fg")).getName();
      Table table = ann.getTable(name);
      AccessControlClient.grant(root.connection, name, "ann", null, null, READ, WRITE);
      table.put(put("r", "f:q=1"));
      AccessControlClient.revoke(root.connection, name, "ann", null, null, WRITE);
      assertDenied(() -> table.put(put("r", "f:q=2")));
      List<String> log = server.log().lines().toList();
      assertTrue(log.stream().anyMatch(line -> line.matches(".*allowed.*Revoke.*holder=ann, actions=W.*")), "" + log);
      assertTrue(log.stream().anyMatch(line -> line.matches(".*denied.*ann.*Mutate.*action=WRITE.*")), "" + log);
      assertFalse(log.stream().anyMatch(line -> line.matches(".*allowed.*(Mutate|IsMasterRunning).*")), "" + log);

      server.kill();
      server.start();
      assertEquals("f:q=1", Cells.read(table, "r"));
      assertDenied(() -> table.put(put("r", "f:q=2")));

      // With the controller named and nothing more, rights are only kept.
      server.stop();
      server.setting("hbase.security.authorization", false).start();
      table.put(put("r", "f:q=2"));
      assertTrue(Cells.read(ann.getTable(ACL_TABLE_NAME), name.toString()).contains("l:ann=R"));
      assertFalse(root.admin.getSecurityCapabilities().contains(SecurityCapability.AUTHORIZATION));
    }
  }

  private static ClientService.BlockingInterface openTo(Guarded cluster, String user, TableName table)
      throws IOException {
    return ((ClusterConnection) cluster.as(user)).getClient(Admins.serverOf(cluster.hbase, table));
  }

  /** One that the stock jar lacks. */
  private static MethodDescriptor method(String service, String name) throws Exception {
    FileDescriptorProto.Builder file = Empty.getDescriptor().getFile().toProto().toBuilder();
    file.addServiceBuilder().setName(service).addMethodBuilder().setName(name).setInputType("Empty")
        .setOutputType("Empty");
    return FileDescriptor.buildFrom(file.build(), new FileDescriptor[0]).getServices().get(0).getMethods().get(0);
  }

  private static AccessControlService.BlockingInterface endpoint(Connection user, TableName table) throws IOException {
    return AccessControlService.newBlockingStub(user.getTable(table).coprocessorService(new byte[0]));
  }

  private static AccessControlProtos.CheckPermissionsRequest toRead(TableName table, String family) {
    var permission = AccessControlUtil.toPermission(Permission.newBuilder(table).withActions(READ).build()).toBuilder();
    permission.getTablePermissionBuilder().setFamily(ByteString.copyFromUtf8(family));
    return AccessControlProtos.CheckPermissionsRequest.newBuilder().addPermission(permission).build();
  }

  /** A row of hbase:acl. */
  private static String rights(Guarded cluster, Object row) throws IOException {
    return Cells.read(cluster.hbase.connection.getTable(ACL_TABLE_NAME), row.toString());
  }

  private static void awaitRight(Guarded cluster, String user, Permission.Builder right) throws Exception {
    await(List.of(true), () -> cluster.hbase.admin.hasUserPermissions(user, List.of(right.build())));
  }

  /** A raw stub does not unwrap the server's exception. */
  private static void assertDenied(Executable call) {
    String message = assertFails(IOException.class, () -> {
      try {
        call.execute();
      } catch (ServiceException raw) {
        throw ProtobufUtil.getRemoteException(raw);
      }
    });
    assertTrue(message.contains(AccessDeniedException.class.getName()), message);
  }

  private static void assertRefused(String cause, Executable call) {
    String message = assertFails(DoNotRetryIOException.class, call);
    assertTrue(message.contains(cause), message);
  }
}
