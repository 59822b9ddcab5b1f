package grampus.compat;

import static grampus.compat.Cells.Q;
import static org.apache.hadoop.hbase.util.Bytes.toBytes;
import static org.junit.jupiter.api.Assertions.assertAll;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import grampus.harness.Server;
import grampus.harness.Server.Kind;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.CellUtil;
import org.apache.hadoop.hbase.KeyValue;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptor;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.Delete;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;
import org.apache.hadoop.hbase.codec.KeyValueCodecWithTags;
import org.apache.hadoop.hbase.io.compress.Compression.Algorithm;
import org.apache.hadoop.hbase.io.encoding.DataBlockEncoding;
import org.apache.hadoop.hbase.io.hfile.CacheConfig;
import org.apache.hadoop.hbase.io.hfile.HFile;
import org.apache.hadoop.hbase.io.hfile.HFileScanner;
import org.apache.hadoop.hbase.regionserver.BloomType;
import org.apache.hadoop.hbase.regionserver.HStoreFile;
import org.apache.hadoop.hbase.regionserver.StoreFileInfo;
import org.apache.hadoop.hbase.regionserver.StoreFileReader;
import org.apache.hadoop.hbase.util.BloomFilterUtil;
import org.apache.hadoop.hbase.util.Bytes;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** HBase's own reader opens what a flush wrote, in a table with one family for each layout. */
class HFileTest {
  private static final TableName TABLE = TableName.valueOf("t");
  private static final int PREFIX_LENGTH = 6;

  /** A bucket holds the same bytes as a directory. */
  static Stream<Kind> kindsWithFiles() {
    return Fixture.kinds().map(kind -> kind == Kind.BUCKET ? Kind.DIRECTORY : kind).distinct();
  }

  @Tag(OnEveryServer.TAG)
  @ParameterizedTest
  @MethodSource("kindsWithFiles")
  void hbaseReadsEveryFileCellForCell(Kind kind) throws IOException {
    try (Server server = Server.of(kind).start();
        Fixture hbase = new Fixture(server, "hbase.client.rpc.codec=" + KeyValueCodecWithTags.class.getName())) {
      Table table = hbase.create(TableDescriptorBuilder.newBuilder(TABLE).setColumnFamilies(layouts()));
      for (ColumnFamilyDescriptor family : layouts()) {
        write(table, cells(family.getName()));
      }
      hbase.admin.flush(table.getName());

      Map<String, ColumnFamilyDescriptor> unread = layouts().stream()
          .collect(Collectors.toMap(ColumnFamilyDescriptor::getNameAsString, family -> family));
      Configuration configuration = server.configuration();
      for (Path file : files(server)) {
        StoreFileInfo info = StoreFileInfo.createStoreFileInfoForHFile(
            configuration, FileSystem.getLocal(configuration), new org.apache.hadoop.fs.Path(file.toUri()), true);
        HStoreFile storeFile = new HStoreFile(info, BloomType.ROW, CacheConfig.DISABLED);
        storeFile.initReader();
        String name = Bytes.toString(CellUtil.cloneFamily(storeFile.getFirstKey().orElseThrow()));
        ColumnFamilyDescriptor family = unread.remove(name);
        assertNotNull(family, "a second file of " + name);
        assertAll(name, () -> checkCells(family, storeFile.getReader().getHFileReader(), configuration),
            () -> checkLayout(family, storeFile.getReader()));
        storeFile.closeStoreFile(true);
      }
      assertEquals(Map.of(), unread);
    }
  }

  private static List<ColumnFamilyDescriptor> layouts() {
    List<ColumnFamilyDescriptor> families = new ArrayList<>();
    for (DataBlockEncoding encoding : DataBlockEncoding.values()) {
      for (BloomType bloom : BloomType.values()) {
        for (Algorithm compression : List.of(Algorithm.NONE, Algorithm.GZ)) {
          families.add(ColumnFamilyDescriptorBuilder.newBuilder(toBytes(encoding + "-" + bloom + "-" + compression))
              .setDataBlockEncoding(encoding).setBloomFilterType(bloom).setCompressionType(compression)
              .setConfiguration(BloomFilterUtil.PREFIX_LENGTH_KEY, "" + PREFIX_LENGTH)
              .setBlocksize(1024).setMaxVersions(2).build());
        }
      }
    }
    return families;
  }

  /** In file order. The markers are older than the puts, because a flush drops what a marker hides. */
  private static List<Cell> cells(byte[] family) {
    Random random = new Random(1);
    List<Cell> cells = new ArrayList<>();
    for (int i = 0; i < 150; i++) {
      byte[] row = toBytes("row%04d".formatted(i * 3));
      byte[] value = new byte[i % 50 == 0 ? 40_000 : random.nextInt(60)];
      random.nextBytes(value);
      if (i % 7 == 0) {
        cells.add(new KeyValue(row, family, null, 1, KeyValue.Type.DeleteFamily));
      }
      cells.add(new KeyValue(row, family, toBytes("column"), 1_700_000_000_000L + i, value));
      cells.add(Cells.tagged(row, family, toBytes("column"), 10, toBytes("same"), "tag" + i));
      cells.add(new KeyValue(row, family, toBytes("column2"), 10, toBytes("same")));
      cells.add(new KeyValue(row, family, Q, 2, i % 2 == 0 ? KeyValue.Type.Delete : KeyValue.Type.DeleteColumn));
    }
    return cells;
  }

  private static void write(Table table, List<Cell> cells) throws IOException {
    List<Put> puts = new ArrayList<>();
    List<Delete> deletes = new ArrayList<>();
    for (Cell cell : cells) {
      if (CellUtil.isDelete(cell)) {
        deletes.add(new Delete(CellUtil.cloneRow(cell)).add(cell));
      } else {
        puts.add(new Put(CellUtil.cloneRow(cell)).add(cell));
      }
    }
    table.put(puts);
    table.delete(deletes);
  }

  private static List<Path> files(Server server) throws IOException {
    boolean real = server.kind() == Kind.HBASE;
    Predicate<String> isHFile = real ? name -> name.matches("[0-9a-f]{32}") : name -> !name.endsWith(".nonces");
    Path folder = server.dataDirectory().resolve(real ? "root/data/default/" + TABLE : "data");
    try (Stream<Path> paths = Files.walk(folder)) {
      return paths.filter(Files::isRegularFile).filter(file -> isHFile.test(file.getFileName().toString())).toList();
    }
  }

  private static void checkCells(ColumnFamilyDescriptor family, HFile.Reader reader, Configuration configuration)
      throws IOException {
    List<Cell> expected = cells(family.getName());
    assertEquals(expected.size(), reader.getEntries());
    try (HFileScanner scanner = reader.getScanner(configuration, false, true)) {
      boolean more = scanner.seekTo();
      for (Cell cell : expected) {
        assertTrue(more, () -> "the file ends before " + cell);
        assertSameCell(cell, scanner.getCell());
        more = scanner.next();
      }
      assertFalse(more);
      for (int i = expected.size() - 1; i >= 0; i--) {
        assertEquals(0, scanner.seekTo(expected.get(i)), "the index finds " + expected.get(i));
        assertSameCell(expected.get(i), scanner.getCell());
      }
    }
  }

  private static void checkLayout(ColumnFamilyDescriptor family, StoreFileReader reader) {
    assertEquals(3, reader.getHFileVersion());
    assertEquals(family.getDataBlockEncoding(), reader.getHFileReader().getDataBlockEncoding());
    assertEquals(family.getCompressionType(), reader.getHFileReader().getTrailer().getCompressionCodec());
    assertEquals(family.getBloomFilterType(), reader.getBloomFilterType());
    for (Cell cell : cells(family.getName())) {
      byte[] row = CellUtil.cloneRow(cell);
      assertTrue(switch (family.getBloomFilterType()) {
        case NONE -> reader.getGeneralBloomFilter() == null;
        case ROW -> reader.getGeneralBloomFilter().contains(row, 0, row.length, null);
        case ROWPREFIX_FIXED_LENGTH -> reader.getGeneralBloomFilter().contains(row, 0, PREFIX_LENGTH, null);
        case ROWCOL -> reader.passesGeneralRowColBloomFilter(cell);
      }, () -> "the bloom filter denies " + cell);
      if (cell.getType() == Cell.Type.DeleteFamily) {
        assertTrue(reader.passesDeleteFamilyBloomFilter(row, 0, row.length), () -> "the marker is hidden: " + cell);
      }
    }
  }

  private static void assertSameCell(Cell expected, Cell actual) {
    assertTrue(CellUtil.equals(expected, actual) && CellUtil.matchingValue(expected, actual),
        () -> "expected " + expected + " but read " + actual);
    assertEquals(Cells.tags(expected), Cells.tags(actual));
  }
}
