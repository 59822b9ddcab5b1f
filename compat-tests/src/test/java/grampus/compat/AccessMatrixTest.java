package grampus.compat;

import static grampus.compat.Cells.F;
import static grampus.compat.Cells.G;
import static grampus.compat.Cells.Q;
import static grampus.compat.Cells.get;
import static grampus.compat.Cells.put;
import static org.apache.hadoop.hbase.util.Bytes.toBytes;
import static org.junit.jupiter.api.Assertions.assertEquals;

import grampus.harness.Checkout;
import grampus.harness.Server.Kind;
import java.io.IOException;
import java.io.OutputStream;
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Stream;
import org.apache.hadoop.hbase.CompareOperator;
import org.apache.hadoop.hbase.NamespaceDescriptor;
import org.apache.hadoop.hbase.ServerName;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.Append;
import org.apache.hadoop.hbase.client.BalanceRequest;
import org.apache.hadoop.hbase.client.CheckAndMutate;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.Delete;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.RetriesExhaustedWithDetailsException;
import org.apache.hadoop.hbase.client.Row;
import org.apache.hadoop.hbase.client.RowMutations;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.SecureBulkLoadClient;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.client.TableDescriptor;
import org.apache.hadoop.hbase.coprocessor.MultiRowMutationEndpoint;
import org.apache.hadoop.hbase.filter.SingleColumnValueFilter;
import org.apache.hadoop.hbase.protobuf.ProtobufUtil;
import org.apache.hadoop.hbase.protobuf.generated.ClientProtos.MutationProto.MutationType;
import org.apache.hadoop.hbase.protobuf.generated.MultiRowMutationProtos.MultiRowMutationService;
import org.apache.hadoop.hbase.protobuf.generated.MultiRowMutationProtos.MutateRowsRequest;
import org.apache.hadoop.hbase.quotas.QuotaSettingsFactory;
import org.apache.hadoop.hbase.security.AccessDeniedException;
import org.apache.hadoop.hbase.security.access.AccessControlClient;
import org.apache.hadoop.hbase.security.access.GetUserPermissionsRequest;
import org.apache.hadoop.hbase.security.access.Permission;
import org.apache.hadoop.hbase.security.access.UserPermission;
import org.junit.jupiter.api.io.TempDir;

/**
 * Every user tries every operation, and access-matrix.txt has what real HBase answered to those that it did not deny.
 * A change is mostly asked of something that is in the wrong state for it, so that an allowed one fails harmlessly.
 */
class AccessMatrixTest {
  private static final String NAMESPACE = "matrix";
  private static final TableName TABLE = TableName.valueOf("matrix:open");
  private static final TableName DISABLED = TableName.valueOf("matrix:disabled");
  private static final byte[] ROW = toBytes("r");
  private static final byte[] SCRATCH = toBytes("w");
  /** Each is named for its grant: global, to the namespace, to the tables, to the family f or to the column f:q. */
  private static final List<String> HOLDERS =
      List.of("gR gW gC gA nR nW nC nA tR tW tRW tX tWX tC tA fR fW fC fA qR qW qRW qA".split(" "));
  /** A superuser, one by a group, a user whose group has tR, and one with nothing. */
  private static final List<String> OTHERS = List.of("boss", "deputy", "member", "nobody");

  private final List<String> answers = new ArrayList<>();
  private Guarded cluster;

  private interface Operation<T> {
    Object on(T target) throws Throwable;
  }

  private interface Change<T> {
    void on(T target) throws Throwable;
  }

  @OnEveryKind
  void everyoneIsAllowedWhatHBaseAllows(Kind kind, @TempDir Path folder) throws Exception {
    cluster = Guarded.shared(kind);
    grant();
    // The client prints each failure of a scan.
    PrintStream errors = System.err;
    System.setErr(new PrintStream(OutputStream.nullOutputStream()));
    try {
      reads();
    } finally {
      System.setErr(errors);
    }
    writes(folder);
    listings();
    tables();
    regionsAndServers();
    rightsAndQuotas();
    Path saved = Files.write(Checkout.path("compat-tests/target/access-matrix-" + kind + ".txt"), answers);
    List<String> expected = Files.readAllLines(Checkout.path("compat-tests/src/test/resources/access-matrix.txt"));
    assertEquals(List.of(), answers.stream().filter(line -> !expected.contains(line)).toList(), "See " + saved);
    assertEquals(expected, answers);
  }

  private void grant() throws Exception {
    Admin admin = cluster.hbase.admin;
    admin.createNamespace(NamespaceDescriptor.create(NAMESPACE).build());
    for (TableName table : List.of(DISABLED, TABLE)) {
      admin.createTable(schema(table));
    }
    admin.disableTable(DISABLED);
    cluster.hbase.connection.getTable(TABLE).put(List.of(put("r", "f:a=1 f:q=2 g:q=3"), put("s", "g:q=4")));
    admin.snapshot("matrix", TABLE);
    for (String holder : HOLDERS) {
      for (TableName table : List.of(DISABLED, TABLE)) {
        admin.grant(new UserPermission(holder, permission(holder, table)), false);
      }
    }
    admin.grant(new UserPermission("@team", permission("tR", TABLE)), false);
    // HBase's servers hear of grants a little later, in order.
    Admins.await(true, () -> cluster.as("member").getAdmin().hasUserPermissions(List.of(permission("tR", TABLE))).get(0)
        && outcome(user -> user.getTable(TABLE).get(get("r")), cluster.as("member")) != null);
  }

  private void reads() throws IOException {
    read("get a row", table -> Cells.read(table, "r"));
    read("get f", table -> Cells.text(table.get(get("r").addFamily(F))));
    read("get g", table -> Cells.text(table.get(get("r").addFamily(G))));
    read("get f:a", table -> Cells.text(table.get(get("r").addColumn(F, toBytes("a")))));
    read("get f:q and g:q", table -> Cells.text(table.get(get("r").addColumn(F, Q).addColumn(G, Q))));
    read("exists", table -> table.exists(get("r")));
    read("exists in f", table -> table.exists(get("r").addFamily(F)));
    read("scan", table -> Cells.scan(table, new Scan().withStopRow(SCRATCH)));
    read("scan raw and reversed",
        table -> Cells.scan(table, new Scan().setRaw(true).setReversed(true).withStartRow(toBytes("t"))));
    SingleColumnValueFilter filter = new SingleColumnValueFilter(G, Q, CompareOperator.EQUAL, toBytes("3"));
    filter.setFilterIfMissing(true);
    read("scan where g:q is 3", table -> Cells.scan(table, new Scan().withStopRow(SCRATCH).setFilter(filter)));
    read("batch of gets", table -> batch(table, get("r").addFamily(G), get("r"), get("s")));
    for (String name : List.of("meta", "namespace", "acl", "quota")) {
      record("scan hbase:" + name, user -> done(Cells.results(user.getTable(TableName.valueOf("hbase", name)),
          new Scan().setLimit(1))));
    }
  }

  private void writes(Path folder) throws IOException {
    for (String cells : List.of("f:q=1", "f:a=1", "f:q=1 g:q=1")) {
      write("put " + cells, table -> table.put(put("w", cells)));
    }
    write("delete f:q", table -> table.delete(new Delete(SCRATCH).addColumns(F, Q)));
    write("delete f", table -> table.delete(new Delete(SCRATCH).addFamily(F)));
    write("delete a row", table -> table.delete(new Delete(SCRATCH)));
    write("increment f:q", table -> table.incrementColumnValue(toBytes("x"), F, Q, 1));
    write("append to g:q", table -> table.append(new Append(toBytes("x")).addColumn(G, Q, Q)));
    for (String cells : List.of("f:q=1", "g:q=1")) {
      write("if no f:q, put " + cells, table -> {
        byte[] row = toBytes("y" + System.nanoTime());
        table.checkAndMutate(CheckAndMutate.newBuilder(row).ifNotExists(F, Q).build(put(new String(row), cells)));
      });
    }
    write("put f:q and f:a atomically",
        table -> table.mutateRow(RowMutations.of(List.of(put("w", "f:q=1"), put("w", "f:a=1")))));
    read("batch of puts and a get", table -> batch(table, put("w", "f:q=1"), put("w", "f:a=1"), get("r")));
    write("call an endpoint", table -> MultiRowMutationService.newBlockingStub(table.coprocessorService(ROW))
        .mutateRows(null, MutateRowsRequest.newBuilder()
            .addMutationRequest(ProtobufUtil.toMutation(MutationType.PUT, put("w", "f:q=1"))).build()));
    record("prepare a bulk load", user -> done(
        new SecureBulkLoadClient(user.getConfiguration(), user.getTable(TABLE)).prepareBulkLoad(user)));
    record("bulk load into f", user -> {
      var file = new org.apache.hadoop.fs.Path(folder.resolve("f" + System.nanoTime()).toUri());
      String token = new SecureBulkLoadClient(user.getConfiguration(), user.getTable(TABLE))
          .prepareBulkLoad(cluster.hbase.connection);
      String path = BulkLoadTest.write(cluster.hbase, file, "f", "z");
      return done(BulkLoadTest.load(user, user.getTable(TABLE), token, path));
    });
  }

  private void listings() throws IOException {
    ask("list names", admin -> Stream.of(admin.listTableNames()).anyMatch(TABLE::equals));
    ask("list a namespace's names", admin -> admin.listTableNamesByNamespace(NAMESPACE).length);
    ask("list descriptors", admin -> admin.listTableDescriptors().contains(cluster.hbase.admin.getDescriptor(TABLE)));
    ask("list a namespace's descriptors", admin -> admin.listTableDescriptorsByNamespace(toBytes(NAMESPACE)).size());
    ask("list disabled names", admin -> admin.listTableNamesByState(false).contains(DISABLED));
    ask("list namespaces", admin -> List.of(admin.listNamespaces()).contains(NAMESPACE));
    ask("list namespaces' descriptors",
        admin -> Stream.of(admin.listNamespaceDescriptors()).anyMatch(it -> it.getName().equals(NAMESPACE)));
    ask("list snapshots", admin -> admin.listSnapshots().stream().anyMatch(it -> it.getName().equals("matrix")));
    ask("is enabled", admin -> admin.isTableEnabled(TABLE));
    tell("describe", admin -> admin.getDescriptor(TABLE));
    tell("describe the namespace", admin -> admin.getNamespaceDescriptor(NAMESPACE));
    tell("status", Admin::getClusterMetrics);
    tell("list procedures", Admin::getProcedures);
    tell("list locks", Admin::getLocks);
    tell("list peers", Admin::listReplicationPeers);
    tell("list decommissioned servers", Admin::listDecommissionedRegionServers);
  }

  private void tables() throws IOException {
    tell("create a namespace", admin -> admin.createNamespace(NamespaceDescriptor.create(NAMESPACE).build()));
    tell("alter the namespace", admin -> admin.modifyNamespace(NamespaceDescriptor.create(NAMESPACE).build()));
    tell("drop the namespace", admin -> admin.deleteNamespace(NAMESPACE));
    tell("create", admin -> admin.createTable(schema(TABLE)));
    tell("alter", admin -> admin.modifyTable(schema(DISABLED)));
    tell("alter f", admin -> admin.modifyColumnFamily(DISABLED, ColumnFamilyDescriptorBuilder.of(F)));
    tell("enable", admin -> admin.enableTable(TABLE));
    tell("disable", admin -> admin.disableTable(DISABLED));
    tell("truncate", admin -> admin.truncateTable(TABLE, false));
    tell("drop", admin -> admin.deleteTable(TABLE));
    tell("flush", admin -> admin.flush(TABLE));
    tell("flush as older clients do", admin -> admin.execProcedure("flush-table-proc", TABLE.toString(), Map.of()));
    tell("take and delete a snapshot", admin -> {
      admin.snapshot("own", DISABLED);
      admin.deleteSnapshot("own");
    });
    tell("clone another's snapshot", admin -> {
      TableName clone = TableName.valueOf("matrix:clone");
      admin.cloneSnapshot("matrix", clone);
      admin.disableTable(clone);
      admin.deleteTable(clone);
    });
  }

  private void regionsAndServers() throws IOException {
    byte[] region = Admins.regionName(cluster.hbase, TABLE, "r");
    ServerName server = Admins.serverOf(cluster.hbase, TABLE);
    tell("flush a region", admin -> admin.flushRegion(region));
    tell("assign", admin -> admin.assign(region));
    tell("split", admin -> admin.split(DISABLED, ROW));
    tell("list a server's regions", admin -> admin.getRegions(server));
    // HBase answers these two denials as if nothing could be done.
    ask("switch the balancer", admin -> {
      admin.balancerSwitch(false, true);
      return cluster.hbase.admin.balancerSwitch(true, true) ? null : "done";
    });
    ask("balance", admin -> admin.balance(BalanceRequest.newBuilder().setDryRun(true).build()).isBalancerRan()
        ? "done" : null);
    tell("is the balancer on", Admin::isBalancerEnabled);
    tell("switch the normalizer", admin -> admin.normalizerSwitch(true));
    tell("switch splits", admin -> admin.splitSwitch(true, true));
    tell("switch the janitor", admin -> admin.catalogJanitorSwitch(true));
    tell("switch the cleaner", admin -> admin.cleanerChoreSwitch(true));
    tell("roll a WAL", admin -> admin.rollWALWriter(server));
    tell("clear compaction queues", admin -> admin.clearCompactionQueues(server, Set.of("long")));
    tell("clear the slow log", admin -> admin.clearSlowLogResponses(Set.of(server)));
  }

  private void rightsAndQuotas() throws IOException {
    for (String name : List.of("gR", "nR", "tR", "fR", "qR")) {
      UserPermission right = new UserPermission("guest", permission(name, DISABLED));
      tell("grant and revoke " + name, admin -> {
        admin.grant(right, false);
        admin.revoke(right);
      });
      ask("has the caller " + name, admin -> admin.hasUserPermissions(List.of(permission(name, TABLE))).get(0));
      ask("has member " + name, admin -> admin.hasUserPermissions("member", List.of(permission(name, TABLE))).get(0));
    }
    for (String holder : List.of("boss", "deputy", "@bosses")) {
      tell("revoke from " + holder, admin -> admin.revoke(new UserPermission(holder, permission("tR", DISABLED))));
    }
    tell("list global rights", admin -> admin.getUserPermissions(GetUserPermissionsRequest.newBuilder().build()));
    ask("list the namespace's rights",
        admin -> admin.getUserPermissions(GetUserPermissionsRequest.newBuilder(NAMESPACE).build()).size());
    ask("list the table's rights",
        admin -> admin.getUserPermissions(GetUserPermissionsRequest.newBuilder(TABLE).build()).size());
    ask("list f's rights",
        admin -> admin.getUserPermissions(GetUserPermissionsRequest.newBuilder(TABLE).withFamily(F).build()).size());
    record("has qR the right to read f:q",
        user -> AccessControlClient.hasPermission(user, TABLE.toString(), F, Q, "qR", Permission.Action.READ));
    tell("set the table's quota", admin -> admin.setQuota(QuotaSettingsFactory.unthrottleTable(TABLE)));
    tell("set a user's there", admin -> admin.setQuota(QuotaSettingsFactory.unthrottleUser("guest", TABLE)));
    tell("set the namespace's", admin -> admin.setQuota(QuotaSettingsFactory.unthrottleNamespace(NAMESPACE)));
    tell("set a user's", admin -> admin.setQuota(QuotaSettingsFactory.unthrottleUser("guest")));
    tell("switch throttles", admin -> admin.switchRpcThrottle(true));
    tell("are throttles on", Admin::isRpcThrottleEnabled);
  }

  /** It names an owner, or whoever altered it would be granted it. */
  private static TableDescriptor schema(TableName table) throws IOException {
    return Fixture.schema(table, "fg").setValue("OWNER", "owner")
        .setCoprocessor(MultiRowMutationEndpoint.class.getName()).build();
  }

  private static Permission permission(String name, TableName table) {
    Permission.Builder builder = switch (name.charAt(0)) {
      case 'g' -> Permission.newBuilder();
      case 'n' -> Permission.newBuilder(NAMESPACE);
      case 't' -> Permission.newBuilder(table);
      case 'f' -> Permission.newBuilder(table).withFamily(F);
      default -> Permission.newBuilder(table).withFamily(F).withQualifier(Q);
    };
    return builder.withActionCodes(toBytes(name.substring(1))).build();
  }

  private static List<String> batch(Table table, Row... actions) throws Exception {
    Object[] results = new Object[actions.length];
    try {
      table.batch(List.of(actions), results);
    } catch (RetriesExhaustedWithDetailsException someFailed) {
      if (Stream.of(results).allMatch(AccessDeniedException.class::isInstance)) {
        throw (AccessDeniedException) results[0];
      }
    }
    return Stream.of(results).map(result -> result instanceof Result cells ? "(" + Cells.text(cells) + ")"
        : result instanceof AccessDeniedException ? "denied" : "" + result).toList();
  }

  private static String done(Object ignored) {
    return "done";
  }

  private void read(String name, Operation<Table> operation) throws IOException {
    record(name, user -> operation.on(user.getTable(TABLE)));
  }

  private void write(String name, Change<Table> change) throws IOException {
    read(name, table -> {
      change.on(table);
      return "done";
    });
  }

  private void ask(String name, Operation<Admin> operation) throws IOException {
    record(name, user -> operation.on(user.getAdmin()));
  }

  private void tell(String name, Change<Admin> change) throws IOException {
    ask(name, admin -> {
      change.on(admin);
      return "done";
    });
  }

  private void record(String name, Operation<Connection> operation) throws IOException {
    Map<String, List<String>> byOutcome = new LinkedHashMap<>();
    for (String user : Stream.concat(OTHERS.stream(), HOLDERS.stream()).toList()) {
      String outcome = outcome(operation, cluster.as(user));
      if (outcome != null) {
        byOutcome.computeIfAbsent(outcome, key -> new ArrayList<>()).add(user);
      }
    }
    byOutcome.forEach((outcome, users) -> answers.add(name + " -> " + outcome + " | " + String.join(" ", users)));
  }

  /** Null for a denial. */
  private static String outcome(Operation<Connection> operation, Connection user) {
    try {
      return Objects.toString(operation.on(user), null);
    } catch (Throwable thrown) {
      List<Throwable> chain = Stream.iterate(thrown, Objects::nonNull, Throwable::getCause).toList();
      boolean isDenied = chain.stream().anyMatch(cause -> cause.toString().contains("AccessDeniedException"));
      return isDenied ? null : thrown.getClass().getSimpleName();
    }
  }
}
