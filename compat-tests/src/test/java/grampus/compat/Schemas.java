package grampus.compat;

import static org.junit.jupiter.api.Assertions.assertNull;

import grampus.harness.Regions;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.stream.Collectors;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.SnapshotDescription;
import org.apache.hadoop.hbase.client.TableDescriptor;
import org.apache.hadoop.hbase.util.Bytes;

/** All that a client can see of a server's tables and snapshots, as a value. */
record Schemas(Map<String, Image> tables, Set<String> disabled, Map<String, Image> snapshots) {
  /** An attribute that alters change along with the families. */
  static final String EDITION = "edition";

  /** A table. Each cell is {@code row family:q} to its value. */
  record Image(String edition, Set<String> families, Set<String> boundaries, Map<String, String> cells) {
    Image {
      families = new TreeSet<>(families);
      boundaries = new TreeSet<>(boundaries);
      cells = new TreeMap<>(cells);
    }

    Image copy() {
      return new Image(edition, families, boundaries, cells);
    }

    TableDescriptor descriptor(TableName name) {
      return Fixture.schema(name, String.join("", families)).setValue(EDITION, edition).build();
    }
  }

  Schemas() {
    this(new TreeMap<>(), new TreeSet<>(), new TreeMap<>());
  }

  Schemas copy() {
    Schemas copy = new Schemas();
    tables.forEach((name, image) -> copy.tables.put(name, image.copy()));
    copy.disabled.addAll(disabled);
    copy.snapshots.putAll(snapshots);
    return copy;
  }

  /** A disabled table is enabled to be read, and a snapshot is cloned. Both are undone. */
  static Schemas read(Fixture hbase) throws IOException {
    Schemas schemas = new Schemas();
    for (TableName name : hbase.admin.listTableNames()) {
      boolean isDisabled = hbase.admin.isTableDisabled(name);
      if (isDisabled) {
        schemas.disabled.add(name.toString());
        hbase.admin.enableTable(name);
      }
      schemas.tables.put(name.toString(), read(hbase, name));
      if (isDisabled) {
        hbase.admin.disableTable(name);
      }
    }
    for (SnapshotDescription snapshot : hbase.admin.listSnapshots()) {
      TableName clone = TableName.valueOf(Fixture.newName());
      hbase.admin.cloneSnapshot(snapshot.getName(), clone);
      schemas.snapshots.put(snapshot.getName(), read(hbase, clone));
      hbase.admin.disableTable(clone);
      hbase.admin.deleteTable(clone);
    }
    return schemas;
  }

  private static Image read(Fixture hbase, TableName name) throws IOException {
    TableDescriptor descriptor = hbase.admin.getDescriptor(name);
    Map<String, String> cells = new TreeMap<>();
    for (String row : Cells.scan(hbase.connection.getTable(name), new Scan())) {
      List<String> words = List.of(row.split(" "));
      for (String cell : words.subList(1, words.size())) {
        assertNull(cells.put(words.get(0) + " " + cell.split("=")[0], cell.split("=")[1]), "twice in a scan: " + row);
      }
    }
    return new Image(descriptor.getValue(EDITION),
        descriptor.getColumnFamilyNames().stream().map(Bytes::toString).collect(Collectors.toSet()),
        new TreeSet<>(new Regions(hbase.admin, name).boundaries()), cells);
  }
}
