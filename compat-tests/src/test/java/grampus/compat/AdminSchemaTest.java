package grampus.compat;

import static grampus.compat.Admins.assertFails;
import static grampus.compat.Admins.await;
import static grampus.compat.Admins.openRegions;
import static grampus.compat.Admins.serverOf;
import static grampus.compat.Admins.startKeys;
import static grampus.compat.Cells.F;
import static grampus.compat.Cells.G;
import static grampus.compat.Cells.get;
import static grampus.compat.Cells.put;
import static grampus.compat.Cells.read;
import static grampus.compat.Cells.scan;
import static grampus.compat.Cells.text;
import static grampus.compat.Fixture.newName;
import static grampus.compat.Fixture.schema;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.hadoop.hbase.DoNotRetryIOException;
import org.apache.hadoop.hbase.HColumnDescriptor;
import org.apache.hadoop.hbase.HTableDescriptor;
import org.apache.hadoop.hbase.InvalidFamilyOperationException;
import org.apache.hadoop.hbase.NamespaceDescriptor;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.TableNotFoundException;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptor;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.Consistency;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.client.TableDescriptor;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;
import org.apache.hadoop.hbase.regionserver.BloomType;
import org.apache.hadoop.hbase.regionserver.NoSuchColumnFamilyException;
import org.apache.hadoop.hbase.util.Pair;
import org.apache.hadoop.hbase.util.RegionSplitter;
import org.junit.jupiter.api.function.Executable;

/** Changes to tables, families and namespaces, through both admins. */
class AdminSchemaTest {
  private static final String TRACKER = "hbase.store.file-tracker.impl";

  @OnEveryAdmin
  void aTablesLife(Fixture hbase, Admin admin) throws IOException {
    String space = newName();
    admin.createNamespace(NamespaceDescriptor.create(space).build());
    admin.modifyNamespace(NamespaceDescriptor.create(space).addConfiguration("a", "1").build());
    assertEquals("1", admin.getNamespaceDescriptor(space).getConfigurationValue("a"));
    assertTrue(Stream.of(admin.listNamespaceDescriptors()).anyMatch(namespace -> namespace.getName().equals(space)));

    TableName name = TableName.valueOf(space, "t");
    TableName twin = TableName.valueOf(space, "twin");
    admin.createTable(schema(name, "f").build(), new RegionSplitter.HexStringSplit().split(2));
    admin.cloneTableSchema(name, twin, true);
    assertEquals(List.of("", "80000000"), startKeys(admin, twin));
    assertTrue(admin.tableExists(twin) && admin.isTableEnabled(twin) && admin.isTableAvailable(twin));
    assertEquals(List.of(name, twin), List.of(admin.listTableNamesByNamespace(space)));
    assertEquals(List.of(admin.getDescriptor(twin)), admin.listTableDescriptors(List.of(twin)));
    assertTrue(List.of(admin.listTableNames()).contains(twin));
    // A name with no namespace sorts as one in "default".
    TableName bare = hbase.create(schema(TableName.valueOf("a" + space), "f")).getName();
    assertEquals(List.of(name, twin, bare),
        List.of(admin.listTableNames(Pattern.compile("a?" + space + "(:.*)?"), false)));

    admin.disableTable(twin);
    assertTrue(admin.isTableDisabled(twin) && admin.listTableNamesByState(false).contains(twin));
    assertTrue(admin.listTableDescriptorsByState(false).contains(admin.getDescriptor(twin)));
    admin.enableTable(twin);
    admin.disableTable(twin);
    admin.truncateTable(twin, false);
    assertEquals(List.of(""), startKeys(admin, twin));
    for (TableName table : List.of(name, twin)) {
      admin.disableTable(table);
      admin.deleteTable(table);
    }
    admin.deleteNamespace(space);
    assertFalse(List.of(admin.listNamespaces()).contains(space));
  }

  @OnEveryAdmin
  void changesFamilies(Fixture hbase, Admin admin) throws IOException {
    Table table = hbase.create(schema("f"));
    TableName name = table.getName();
    admin.addColumnFamily(name, ColumnFamilyDescriptorBuilder.of(G));
    admin.modifyColumnFamily(name, ColumnFamilyDescriptorBuilder.newBuilder(F).setMaxVersions(2).build());
    table.put(put("r", "f:q@1=old f:q@2=new g:q=gone"));
    assertEquals("f:q=new f:q=old g:q=gone", text(table.get(get("r").readAllVersions())));

    admin.deleteColumnFamily(name, G);
    assertFails(NoSuchColumnFamilyException.class, () -> table.get(get("r").addFamily(G)));
    admin.modifyTable(TableDescriptorBuilder.newBuilder(admin.getDescriptor(name))
        .setColumnFamily(ColumnFamilyDescriptorBuilder.of(G)).setReadOnly(true).build());
    assertEquals("f:q=new", read(table, "r"));
    assertFails(DoNotRetryIOException.class, () -> table.put(put("r", "f:q=refused")));
  }

  @OnEveryAdmin
  void refusesBadChanges(Fixture hbase, Admin admin) throws IOException {
    TableName name = hbase.create(schema("f")).getName();
    TableDescriptor before = admin.getDescriptor(name);
    for (Executable change : List.<Executable>of(() -> admin.addColumnFamily(name, ColumnFamilyDescriptorBuilder.of(F)),
        () -> admin.modifyColumnFamily(name, ColumnFamilyDescriptorBuilder.of(G)),
        () -> admin.deleteColumnFamily(name, G), () -> admin.deleteColumnFamily(name, F))) {
      assertFails(InvalidFamilyOperationException.class, change);
    }
    assertFails(TableNotFoundException.class, () -> admin.deleteColumnFamily(TableName.valueOf("missing"), F));
    for (TableDescriptorBuilder bad : List.of(TableDescriptorBuilder.newBuilder(name),
        schema(name, "f").setCoprocessor("com.example.Missing"),
        schema(name, "f").setRegionSplitPolicyClassName("com.example.Missing"),
        schema(name, "f").setMaxFileSize(1), schema(name, "f").setRegionReplication(0),
        schema(name, "f").setValue(TRACKER, "FILE"),
        schema(name, "f").setValue("hbase.hstore.defaultengine.compactionpolicy.class",
            "org.apache.hadoop.hbase.regionserver.compactions.FIFOCompactionPolicy"),
        schema(name, "f").modifyColumnFamily(ColumnFamilyDescriptorBuilder.newBuilder(F)
            .setBloomFilterType(BloomType.ROWPREFIX_FIXED_LENGTH).build()))) {
      assertFails(DoNotRetryIOException.class, () -> admin.modifyTable(bad.build()));
    }
    assertEquals(before, admin.getDescriptor(name));
  }

  @OnEveryAdmin
  void changesTheStoreFileTracker(Fixture hbase, Admin admin) throws IOException {
    Table table = hbase.create(schema("fg"));
    table.put(put("r", "f:q=1 g:q=2"));
    admin.modifyColumnFamilyStoreFileTracker(table.getName(), G, "FILE");
    assertEquals("FILE", admin.getDescriptor(table.getName()).getColumnFamily(G).getConfigurationValue(TRACKER));
    admin.modifyTableStoreFileTracker(table.getName(), "FILE");
    assertEquals("FILE", admin.getDescriptor(table.getName()).getValue(TRACKER));
    assertEquals("f:q=1 g:q=2", read(table, "r"));
  }

  @OnEveryServer
  void cannotReplicateATableWithoutAPeer(Fixture hbase) throws IOException {
    Admin admin = hbase.admin;
    ColumnFamilyDescriptor replicated = ColumnFamilyDescriptorBuilder.newBuilder(F).setScope(1).build();
    TableName name = hbase.create(schema("f").modifyColumnFamily(replicated)).getName();
    admin.disableTableReplication(name);
    assertFails(IllegalArgumentException.class, () -> admin.enableTableReplication(name));
    assertEquals(0, admin.getDescriptor(name).getColumnFamily(F).getScope());
  }

  @OnEveryAdmin
  void replicasAnswerTimelineReads(Fixture hbase, Admin admin) throws Exception {
    Table table = hbase.create(schema("f").setRegionReplication(3), "m");
    TableName name = table.getName();
    table.put(put("r", "f:q=v"));
    assertEquals(6, admin.getRegions(name).size());
    assertTrue(openRegions(admin).containsAll(admin.getRegions(name)));
    assertEquals("f:q=v", text(table.get(get("r").setConsistency(Consistency.TIMELINE))));

    // HBase's replicas see what was flushed before they opened.
    admin.disableTable(name);
    admin.enableTable(name);
    assertEquals("f:q=v", text(table.get(get("r").setConsistency(Consistency.TIMELINE).setReplicaId(2))));
    assertEquals(List.of("r f:q=v"), scan(table, new Scan().setConsistency(Consistency.TIMELINE).setReplicaId(1)));

    admin.modifyTable(TableDescriptorBuilder.newBuilder(admin.getDescriptor(name)).setRegionReplication(1).build());
    await(List.of("", "m"), () -> startKeys(admin, name));
  }

  @OnEveryServer
  @SuppressWarnings("deprecation")
  void servesTheOlderNames(Fixture hbase) throws IOException {
    Admin admin = hbase.admin;
    String space = newName();
    admin.createNamespace(NamespaceDescriptor.create(space).build());
    TableName name = hbase.create(schema(TableName.valueOf(space, "t"), "f"), "m").getName();
    admin.addColumn(name, ColumnFamilyDescriptorBuilder.of(G));
    admin.modifyColumn(name, ColumnFamilyDescriptorBuilder.newBuilder(G).setMaxVersions(5).build());
    admin.deleteColumn(name, F);
    assertEquals(new Pair<>(0, 2), admin.getAlterStatus(name));

    HTableDescriptor described = admin.getTableDescriptor(name);
    assertEquals(List.of(5), described.getFamilies().stream().map(HColumnDescriptor::getMaxVersions).toList());
    for (HTableDescriptor[] listed : List.of(admin.listTables(space + ":.*"),
        admin.listTableDescriptorsByNamespace(space), admin.getTableDescriptors(List.of(name.toString())),
        admin.getTableDescriptorsByTableName(List.of(name)))) {
      assertEquals(List.of(described), List.of(listed));
    }
    assertEquals(List.of(admin.getDescriptor(name)), Admins.async(hbase).listTableDescriptorsByNamespace(space).join());
    assertTrue(admin.getOnlineRegions(serverOf(hbase, name)).contains(admin.getTableRegions(name).get(0)));

    admin.disableTables(space + ":.*");
    assertEquals(0, admin.enableTables(space + ":.*").length);
    assertEquals(1, admin.deleteTables(space + ":.*").length, "it answers with those that it could not drop");
    admin.disableTables(space + ":.*");
    admin.deleteTables(space + ":.*");
    assertFalse(admin.tableExists(name));
  }
}
