package grampus.compat;

import static org.apache.hadoop.hbase.util.Bytes.toBytes;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.stream.Stream;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.CellUtil;
import org.apache.hadoop.hbase.KeepDeletedCells;
import org.apache.hadoop.hbase.KeyValue;
import org.apache.hadoop.hbase.NamespaceDescriptor;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.CompactionState;
import org.apache.hadoop.hbase.client.Delete;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.RegionInfo;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;
import org.apache.hadoop.hbase.io.compress.Compression.Algorithm;
import org.apache.hadoop.hbase.io.encoding.DataBlockEncoding;
import org.apache.hadoop.hbase.io.hfile.HFile;
import org.apache.hadoop.hbase.io.hfile.HFileContextBuilder;
import org.apache.hadoop.hbase.regionserver.BloomType;
import org.apache.hadoop.hbase.tool.BulkLoadHFiles;
import org.apache.hadoop.hbase.util.Bytes;

/**
 * Tables with every kind of file that an import has to understand. No column has more versions than its family keeps,
 * so no compaction changes a scan.
 */
final class Shop {
  /** Three encodings, MOB values, zeroed sequence ids, a bulk load, and a split that nothing has compacted. */
  static final TableName ORDERS = TableName.valueOf("shop:orders");
  /** A disabled clone of it, made of links and of references to links. */
  static final TableName COPY = TableName.valueOf("shop:copy");
  /** With the FILE tracker, a merge, and start keys that hbase:meta does not sort as bytes. */
  static final TableName TRACKED = TableName.valueOf("tracked");
  /** With a coprocessor. */
  static final TableName OBSERVED = TableName.valueOf("observed");
  static final String SNAPSHOT = "orders_1";
  static final int ROWS = 40;

  private static final byte[] A = toBytes("a");
  private static final byte[] B = toBytes("b");
  private static final byte[] M = toBytes("m");

  private Shop() {}

  /** Needs real HBase, and leaves its compactions off. */
  static void write(Fixture hbase, Path scratch) throws Exception {
    Admin admin = hbase.admin;
    admin.createNamespace(NamespaceDescriptor.create("shop").addConfiguration("owner", "sales").build());
    Table orders = hbase.create(TableDescriptorBuilder.newBuilder(ORDERS).setColumnFamilies(List.of(
        family(A, DataBlockEncoding.FAST_DIFF).setCompressionType(Algorithm.GZ).build(),
        family(B, DataBlockEncoding.ROW_INDEX_V1).setBloomFilterType(BloomType.ROWCOL)
            .setKeepDeletedCells(KeepDeletedCells.TRUE).build(),
        family(M, DataBlockEncoding.PREFIX).setMobEnabled(true).setMobThreshold(20).build())));
    putAll(orders, 1, 10, "first");
    putAll(orders, 2, 20, "second");
    admin.flush(ORDERS);
    // A major compaction sets the sequence ids to 0 of files that are over five days old.
    try (Stream<Path> paths = Files.walk(hbase.server.dataDirectory().resolve("root/data/shop"))) {
      for (Path path : paths.toList()) {
        Files.setLastModifiedTime(path, FileTime.from(Instant.now().minus(Duration.ofDays(10))));
      }
    }
    admin.majorCompact(ORDERS);
    await(() -> admin.getCompactionState(ORDERS) == CompactionState.NONE);
    admin.compactionSwitch(false, List.of());

    putAll(orders, 3, 20, "rewritten");
    orders.delete(new Delete(row(4), 100));
    orders.delete(new Delete(row(6)).addColumn(A, Cells.Q, 20).addColumns(M, Cells.Q, 10));
    orders.delete(new Delete(row(30)).addFamily(B, 15).addFamilyVersion(M, 20));
    orders.put(new Put(row(31)).addColumn(B, toBytes("ttl"), 1L << 42, toBytes("lasting")).setTTL(1L << 42));
    admin.flush(ORDERS);
    load(hbase, scratch, 5);
    orders.put(Cells.put("row10", "a:q@20=after-load"));
    orders.put(Cells.put("row25", "a:q@20=after-load"));
    admin.flush(ORDERS);
    split(admin, ORDERS, row(20));
    orders.delete(new Delete(row(22), 100));
    admin.snapshot(SNAPSHOT, ORDERS);
    admin.cloneSnapshot(SNAPSHOT, COPY);
    admin.disableTable(COPY);

    Table tracked = hbase.create(Fixture.schema(TRACKED, "a").setValue("hbase.store.file-tracker.impl", "FILE"),
        "\u0001", "row10", "row20");
    putAll(tracked, 1, 10, "first");
    tracked.put(Cells.put("\u0001x", "a:q@1=low"));
    admin.flush(TRACKED);
    merge(admin, TRACKED, 2);
    tracked.delete(new Delete(row(15), 100));

    hbase.create(Fixture.schema(OBSERVED, "a").setCoprocessor("org.apache.hadoop.hbase.constraint.ConstraintProcessor"))
        .put(Cells.put("r", "a:q@1=v"));
  }

  static byte[] row(int number) {
    return toBytes("row%02d".formatted(number));
  }

  /** Into each family of every {@code step}th row. Half of the values are long enough for a MOB file. */
  static void putAll(Table table, int step, long timestamp, String value) throws IOException {
    List<Put> puts = new ArrayList<>();
    var families = table.getDescriptor().getColumnFamilyNames();
    for (int number = 0; number < ROWS; number += step) {
      Put put = new Put(row(number));
      for (byte[] family : families) {
        put.addColumn(family, Cells.Q, timestamp, toBytes(value + number + (number % 4 < 2 ? "." : "").repeat(30)));
      }
      puts.add(put);
    }
    table.put(puts);
  }

  /** Bulk loads, into every {@code step}th row of family a, a key that most of them have already. */
  static void load(Fixture hbase, Path scratch, int step) throws IOException {
    var folder = new org.apache.hadoop.fs.Path(Files.createTempDirectory(scratch, "load").toUri());
    try (HFile.Writer writer = HFile.getWriterFactoryNoCache(hbase.configuration())
        .withPath(folder.getFileSystem(hbase.configuration()), new org.apache.hadoop.fs.Path(folder, "a/1"))
        .withFileContext(new HFileContextBuilder().build()).create()) {
      for (int number = 0; number < ROWS; number += step) {
        writer.append(new KeyValue(row(number), A, Cells.Q, 20, toBytes("loaded" + step)));
      }
    }
    BulkLoadHFiles.create(hbase.configuration()).bulkLoad(ORDERS, folder);
  }

  static void split(Admin admin, TableName table, byte[] row) throws Exception {
    RegionInfo parent = regions(admin, table).stream().filter(region -> region.containsRow(row)).findAny().get();
    admin.splitRegionAsync(parent.getRegionName(), row).get();
  }

  /** Merges the region with this number and the next. */
  static void merge(Admin admin, TableName table, int first) throws Exception {
    admin.mergeRegionsAsync(regions(admin, table).subList(first, first + 2).stream().map(RegionInfo::getRegionName)
        .toArray(byte[][]::new), false).get();
  }

  static List<RegionInfo> regions(Admin admin, TableName table) throws IOException {
    return admin.getRegions(table).stream().sorted(RegionInfo.COMPARATOR).toList();
  }

  /** A line for each version of each column. */
  static List<String> versions(Fixture hbase, TableName table) throws IOException {
    List<String> lines = new ArrayList<>();
    for (Result result : Cells.results(hbase.connection.getTable(table), new Scan().readAllVersions())) {
      for (Cell cell : result.rawCells()) {
        lines.add("%s %s:%s@%d=%s".formatted(Bytes.toStringBinary(result.getRow()),
            Bytes.toString(CellUtil.cloneFamily(cell)), Bytes.toString(CellUtil.cloneQualifier(cell)),
            cell.getTimestamp(), Bytes.toString(CellUtil.cloneValue(cell))));
      }
    }
    return lines;
  }

  static void await(Callable<Boolean> condition) throws Exception {
    Instant deadline = Instant.now().plus(Duration.ofMinutes(5));
    while (!condition.call()) {
      assertTrue(Instant.now().isBefore(deadline), "it never came about");
      Thread.sleep(100);
    }
  }

  private static ColumnFamilyDescriptorBuilder family(byte[] name, DataBlockEncoding encoding) {
    return ColumnFamilyDescriptorBuilder.newBuilder(name).setMaxVersions(5).setBlocksize(1024)
        .setDataBlockEncoding(encoding);
  }
}
