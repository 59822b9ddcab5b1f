package grampus.compat;

import static grampus.compat.Admins.assertFails;
import static grampus.compat.Admins.await;
import static grampus.compat.Admins.storeFiles;
import static grampus.compat.Cells.put;
import static grampus.compat.Cells.read;
import static grampus.compat.Fixture.newName;
import static grampus.compat.Fixture.schema;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import org.apache.hadoop.hbase.DoNotRetryIOException;
import org.apache.hadoop.hbase.NamespaceNotFoundException;
import org.apache.hadoop.hbase.TableExistsException;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.TableNotDisabledException;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.SnapshotDescription;
import org.apache.hadoop.hbase.client.SnapshotType;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.snapshot.SnapshotCreationException;
import org.apache.hadoop.hbase.snapshot.SnapshotDoesNotExistException;
import org.apache.hadoop.hbase.snapshot.SnapshotExistsException;
import org.apache.hadoop.hbase.snapshot.UnknownSnapshotException;

/** Snapshots, through both admins. */
class AdminSnapshotsTest {
  @OnEveryAdmin
  void takesClonesRestoresAndDeletes(Fixture hbase, Admin admin) throws IOException {
    Table table = hbase.create(schema("f"), "m");
    TableName name = table.getName();
    String snapshot = newName();
    table.put(put("r", "f:q=then"));
    admin.snapshot(snapshot, name);
    table.put(put("r", "f:q=now"));
    SnapshotDescription listed = admin.listSnapshots(Pattern.compile(snapshot)).get(0);
    assertEquals(List.of(name, SnapshotType.FLUSH, 0L, 2),
        List.of(listed.getTableName(), listed.getType(), listed.getTtl(), listed.getVersion()));
    assertTrue(listed.getCreationTime() > 0 && admin.isSnapshotFinished(listed));

    TableName clone = TableName.valueOf(newName());
    admin.cloneSnapshot(snapshot, clone, false, "FILE");
    assertEquals("f:q=then", read(hbase.connection.getTable(clone), "r"));
    assertEquals("FILE", admin.getDescriptor(clone).getValue("hbase.store.file-tracker.impl"));

    admin.disableTable(name);
    admin.snapshot(snapshot + "-disabled", name);
    assertEquals(SnapshotType.DISABLED, admin.listSnapshots(Pattern.compile(snapshot + "-.*")).get(0).getType());
    admin.restoreSnapshot(snapshot, true);
    admin.enableTable(name);
    assertEquals("f:q=then", read(table, "r"));

    Pattern own = Pattern.compile(name.toString());
    admin.deleteSnapshot(snapshot);
    assertEquals(1, admin.listTableSnapshots(own, Pattern.compile(".*")).size());
    admin.deleteTableSnapshots(own, Pattern.compile(".*"));
    assertEquals(List.of(), admin.listTableSnapshots(own, Pattern.compile(".*")));
  }

  @OnEveryAdmin
  void refusesMistakes(Fixture hbase, Admin admin) throws IOException {
    TableName name = hbase.create(schema("f")).getName();
    String snapshot = newName();
    admin.snapshot(snapshot, name);
    assertFails(SnapshotExistsException.class, () -> admin.snapshot(snapshot, name));
    assertFails(SnapshotCreationException.class, () -> admin.snapshot("other", TableName.valueOf("missing")));
    assertFails(SnapshotDoesNotExistException.class, () -> admin.deleteSnapshot("missing"));
    assertFails(SnapshotDoesNotExistException.class, () -> admin.cloneSnapshot("missing", TableName.valueOf("new")));
    assertFails(NamespaceNotFoundException.class, () -> admin.cloneSnapshot(snapshot, TableName.valueOf("missing:t")));
    assertFails(TableExistsException.class, () -> admin.cloneSnapshot(snapshot, name));
    assertFails(TableNotDisabledException.class, () -> admin.restoreSnapshot(snapshot));
    assertFails(UnknownSnapshotException.class,
        () -> admin.isSnapshotFinished(new SnapshotDescription("missing", name)));
    admin.deleteSnapshots(Pattern.compile(snapshot));
    assertEquals(List.of(), admin.listSnapshots(Pattern.compile(snapshot)));
  }

  @OnEveryAdmin
  void runsProceduresBySignature(Fixture hbase, Admin admin) throws IOException {
    Table table = hbase.create(schema("f"));
    table.put(put("r", "f:q=v"));
    admin.execProcedure("flush-table-proc", table.getName().toString(), Map.of());
    assertEquals(1, storeFiles(admin, table.getName()));

    String snapshot = newName();
    Map<String, String> properties = Map.of("table", table.getName().toString());
    admin.execProcedure("online-snapshot", snapshot, properties);
    assertTrue(admin.isProcedureFinished("online-snapshot", snapshot, properties));
    admin.deleteSnapshot(snapshot);
    assertFails(DoNotRetryIOException.class, () -> admin.execProcedure("missing", "any", Map.of()));
  }

  @OnEveryServer
  @SuppressWarnings("deprecation")
  void keepsASnapshotsProperties(Fixture hbase) throws Exception {
    TableName name = hbase.create(schema("f")).getName();
    SnapshotDescription snapshot = new SnapshotDescription(newName(), name, SnapshotType.SKIPFLUSH, "ann", -1, -1,
        Map.of("TTL", 9000L, "MAX_FILESIZE", 1L << 30));
    hbase.admin.takeSnapshotAsync(snapshot);
    await(1, () -> hbase.admin.listSnapshots(Pattern.compile(snapshot.getName())).size());
    SnapshotDescription listed = hbase.admin.listSnapshots(Pattern.compile(snapshot.getName())).get(0);
    assertEquals(List.of(SnapshotType.SKIPFLUSH, "ann", 9000L, 1L << 30),
        List.of(listed.getType(), listed.getOwner(), listed.getTtl(), listed.getMaxFileSize()));

    TableName clone = TableName.valueOf(newName());
    hbase.admin.cloneSnapshot(snapshot.getName(), clone);
    assertEquals(1L << 30, hbase.admin.getDescriptor(clone).getMaxFileSize());
    hbase.admin.deleteSnapshot(snapshot.getName());
  }
}
