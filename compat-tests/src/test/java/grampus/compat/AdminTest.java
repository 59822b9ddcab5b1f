package grampus.compat;

import static grampus.compat.Admins.startKeys;
import static grampus.compat.Cells.F;
import static grampus.compat.Cells.G;
import static grampus.compat.Cells.put;
import static grampus.compat.Cells.read;
import static grampus.compat.Cells.scan;
import static grampus.compat.Fixture.newName;
import static grampus.compat.Fixture.schema;
import static org.apache.hadoop.hbase.util.Bytes.toBytes;
import static org.junit.jupiter.api.Assertions.assertAll;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.hadoop.hbase.ClusterMetrics;
import org.apache.hadoop.hbase.DoNotRetryIOException;
import org.apache.hadoop.hbase.NamespaceDescriptor;
import org.apache.hadoop.hbase.NamespaceExistException;
import org.apache.hadoop.hbase.NamespaceNotFoundException;
import org.apache.hadoop.hbase.ServerName;
import org.apache.hadoop.hbase.TableExistsException;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.TableNotDisabledException;
import org.apache.hadoop.hbase.TableNotEnabledException;
import org.apache.hadoop.hbase.TableNotFoundException;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.AsyncAdmin;
import org.apache.hadoop.hbase.client.AsyncConnection;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptor;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.client.TableDescriptor;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;
import org.apache.hadoop.hbase.constraint.ConstraintException;
import org.junit.jupiter.api.function.Executable;

/** Tables, namespaces and status, with the exception class of each ordinary mistake. */
class AdminTest {
  @OnEveryServer
  void createsListsAndDescribes(Fixture hbase) throws IOException {
    ColumnFamilyDescriptor family = ColumnFamilyDescriptorBuilder.newBuilder(G).setMaxVersions(7).setTimeToLive(9000)
        .setValue("colour", "blue").setConfiguration("some.setting", "on").build();
    TableName name = hbase.create(schema("f").setColumnFamily(family).setValue("owner.team", "search")).getName();

    assertTrue(hbase.admin.tableExists(name));
    assertTrue(hbase.admin.isTableEnabled(name));
    assertTrue(hbase.admin.isTableAvailable(name));
    TableDescriptor described = hbase.admin.getDescriptor(name);
    assertEquals(List.of(ColumnFamilyDescriptorBuilder.of(F), family), List.of(described.getColumnFamilies()));
    assertEquals("search", described.getValue("owner.team"));
    assertEquals(List.of(described), hbase.admin.listTableDescriptors(Pattern.compile(name.toString())));
    assertEquals(List.of(name), List.of(hbase.admin.listTableNames(Pattern.compile("default:" + name))));
    assertEquals(0, hbase.admin.listTableNames(Pattern.compile("ompat.*")).length, "a pattern matches whole names");
    assertFalse(List.of(hbase.admin.listTableNames()).contains(TableName.META_TABLE_NAME));
    assertTrue(List.of(hbase.admin.listTableNames((Pattern) null, true)).contains(TableName.META_TABLE_NAME));
  }

  @OnEveryServer
  void preSplitsAndRoutesRows(Fixture hbase) throws IOException {
    Table table = hbase.create(schema("f"), "m", "c", "m,1");
    table.put(Stream.of("a", "c", "m", "m,0", "z").map(row -> put(row, "f:q=v")).toList());

    assertEquals(List.of("", "c", "m", "m,1"), startKeys(hbase.admin, table.getName()));
    assertEquals(List.of("a f:q=v", "c f:q=v", "m f:q=v", "m,0 f:q=v", "z f:q=v"), scan(table, new Scan()));
  }

  @OnEveryServer
  void disablesEnablesAndDrops(Fixture hbase) throws IOException {
    Table table = hbase.create(schema("f"));
    TableName name = table.getName();
    table.put(put("r", "f:q=v"));
    assertThrows(TableNotDisabledException.class, () -> hbase.admin.enableTable(name));
    assertThrows(TableNotDisabledException.class, () -> hbase.admin.deleteTable(name));

    hbase.admin.disableTable(name);
    assertTrue(hbase.admin.isTableDisabled(name));
    assertTrue(hbase.admin.listTableNamesByState(false).contains(name));
    assertThrows(TableNotEnabledException.class, () -> read(table, "r"));
    assertThrows(TableNotEnabledException.class, () -> table.put(put("r", "f:q=lost")));
    assertThrows(TableNotEnabledException.class, () -> hbase.admin.disableTable(name));
    assertThrows(TableNotEnabledException.class, () -> hbase.admin.flush(name));

    hbase.admin.enableTable(name);
    assertEquals("f:q=v", read(table, "r"));

    hbase.admin.disableTable(name);
    hbase.admin.deleteTable(name);
    assertFalse(hbase.admin.tableExists(name));
    assertThrows(TableNotFoundException.class, () -> read(table, "r"));
    assertEquals("", read(hbase.create(schema(name, "f")), "r"), "a new table of the same name starts empty");
  }

  @OnEveryServer
  void truncatesWithAndWithoutSplits(Fixture hbase) throws IOException {
    Table table = hbase.create(schema("f"), "m");
    assertThrows(TableNotDisabledException.class, () -> hbase.admin.truncateTable(table.getName(), true));
    for (boolean preserveSplits : List.of(true, false)) {
      table.put(put("flushed", "f:q=v"));
      hbase.admin.flush(table.getName());
      table.put(put("unflushed", "f:q=v"));
      hbase.admin.disableTable(table.getName());
      hbase.admin.truncateTable(table.getName(), preserveSplits);

      assertEquals(List.of(), scan(table, new Scan()));
      assertEquals(preserveSplits ? List.of("", "m") : List.of(""), startKeys(hbase.admin, table.getName()));
    }
  }

  @OnEveryServer
  void refusesBadTables(Fixture hbase) throws IOException {
    TableName taken = hbase.create(schema("f")).getName();
    assertThrows(TableExistsException.class, () -> hbase.create(schema(taken, "g")));
    assertThrows(NamespaceNotFoundException.class, () -> hbase.create(schema(TableName.valueOf("missing:t"), "f")));
    TableName name = TableName.valueOf(newName());
    assertThrows(DoNotRetryIOException.class, () -> hbase.create(TableDescriptorBuilder.newBuilder(name)));
    for (ColumnFamilyDescriptorBuilder family : List.of(
        ColumnFamilyDescriptorBuilder.newBuilder(G).setTimeToLive(0),
        ColumnFamilyDescriptorBuilder.newBuilder(G).setMinVersions(2),
        ColumnFamilyDescriptorBuilder.newBuilder(G).setBlocksize(1))) {
      assertThrows(DoNotRetryIOException.class, () -> hbase.create(schema(name, "f").setColumnFamily(family.build())));
    }
    assertFalse(hbase.admin.tableExists(name));
  }

  @OnEveryServer
  void refusesToChangeMissingTablesOrMeta(Fixture hbase) {
    TableName missing = TableName.valueOf("missing");
    assertAll(Stream.<Executable>of(() -> hbase.admin.getDescriptor(missing), () -> hbase.admin.isTableEnabled(missing),
        () -> hbase.admin.enableTable(missing), () -> hbase.admin.disableTable(missing),
        () -> hbase.admin.deleteTable(missing), () -> hbase.admin.truncateTable(missing, true),
        () -> hbase.admin.flush(missing)).map(call -> () -> assertThrows(TableNotFoundException.class, call)));
    assertThrows(ConstraintException.class, () -> hbase.admin.disableTable(TableName.META_TABLE_NAME));
  }

  @OnEveryServer
  void managesNamespaces(Fixture hbase) throws IOException {
    Admin admin = hbase.admin;
    String space = newName();
    admin.createNamespace(NamespaceDescriptor.create(space).addConfiguration("a", "1").build());
    assertThrows(NamespaceExistException.class, () -> admin.createNamespace(NamespaceDescriptor.create(space).build()));
    assertTrue(List.of(admin.listNamespaces()).containsAll(List.of("default", "hbase", space)));
    assertEquals(Map.of("a", "1"), admin.getNamespaceDescriptor(space).getConfiguration());
    admin.modifyNamespace(NamespaceDescriptor.create(space).addConfiguration("b", "2").build());
    assertEquals(Map.of("b", "2"), admin.getNamespaceDescriptor(space).getConfiguration());

    TableName name = hbase.create(schema(TableName.valueOf(space, "t"), "f")).getName();
    assertEquals(List.of(name), List.of(admin.listTableNamesByNamespace(space)));
    assertEquals(List.of(admin.getDescriptor(name)), admin.listTableDescriptorsByNamespace(toBytes(space)));
    for (String undeletable : List.of(space, "default", "hbase")) {
      assertThrows(ConstraintException.class, () -> admin.deleteNamespace(undeletable));
    }

    admin.disableTable(name);
    admin.deleteTable(name);
    admin.deleteNamespace(space);
    assertThrows(NamespaceNotFoundException.class, () -> admin.getNamespaceDescriptor(space));
    assertThrows(NamespaceNotFoundException.class, () -> admin.deleteNamespace(space));
    assertThrows(NamespaceNotFoundException.class, () -> admin.listTableNamesByNamespace(space));
  }

  @OnEveryServer
  void flushesTablesAndRegions(Fixture hbase) throws IOException {
    Table table = hbase.create(schema("fg"));
    ServerName server = Admins.serverOf(hbase, table.getName());
    table.put(put("r", "f:q=1 g:q=1"));
    hbase.admin.flush(table.getName());
    assertEquals(2, hbase.admin.getRegionMetrics(server, table.getName()).get(0).getStoreFileCount());

    table.put(put("r", "f:q=2"));
    hbase.admin.flushRegion(hbase.admin.getRegions(table.getName()).get(0).getRegionName());
    assertEquals(3, hbase.admin.getRegionMetrics(server, table.getName()).get(0).getStoreFileCount());
    assertEquals("f:q=2 g:q=1", read(table, "r"));
  }

  @OnEveryServer
  void reportsStatus(Fixture hbase) throws IOException {
    TableName name = hbase.create(schema("f"), "m").getName();
    ClusterMetrics status = hbase.admin.getClusterMetrics();

    assertTrue(status.getHBaseVersion().startsWith("2."), status.getHBaseVersion());
    assertEquals(UUID.fromString(status.getClusterId()).toString(), hbase.connection.getClusterId());
    assertEquals(hbase.server.masterPort(), status.getMasterName().getPort());
    assertEquals(hbase.server.rpcPorts(),
        status.getLiveServerMetrics().keySet().stream().map(ServerName::getPort).sorted().toList());
    assertEquals(List.of(), status.getDeadServerNames());
    assertEquals(2, status.getTableRegionStatesCount().get(name).getOpenRegions());
    assertTrue(Admins.openRegions(hbase.admin).containsAll(hbase.admin.getRegions(name)));
  }

  @OnEveryServer
  void servesTheAsyncAdmin(Fixture hbase) throws IOException {
    try (AsyncConnection connection = ConnectionFactory.createAsyncConnection(hbase.configuration()).join()) {
      AsyncAdmin admin = connection.getAdmin();
      TableDescriptor descriptor = schema("f").build();
      TableName name = descriptor.getTableName();
      admin.createTable(descriptor, toBytes("b"), toBytes("y"), 4).join();
      assertEquals(4, admin.getRegions(name).join().size());
      assertFailsWith(TableExistsException.class, admin.createTable(descriptor));
      assertFailsWith(TableNotDisabledException.class, admin.enableTable(name));

      admin.flush(name).join();
      admin.disableTable(name).join();
      admin.truncateTable(name, false).join();
      assertEquals(1, admin.getRegions(name).join().size());
      admin.disableTable(name).join();
      admin.deleteTable(name).join();
      assertFalse(admin.tableExists(name).join());
      assertFailsWith(TableNotFoundException.class, admin.deleteTable(name));
    }
  }

  private static void assertFailsWith(Class<? extends IOException> expected, CompletableFuture<?> call) {
    assertInstanceOf(expected, assertThrows(CompletionException.class, call::join).getCause());
  }
}
