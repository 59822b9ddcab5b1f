package grampus.compat;

import static grampus.compat.Cells.Q;
import static org.apache.hadoop.hbase.util.Bytes.toBytes;
import static org.junit.jupiter.api.Assertions.assertAll;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import grampus.harness.Checkout;
import grampus.harness.Child;
import grampus.harness.Folders;
import grampus.harness.Plugins;
import grampus.harness.Regions;
import grampus.harness.Server;
import grampus.harness.Server.Kind;
import grampus.harness.UnforkedFileSystem;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.CellUtil;
import org.apache.hadoop.hbase.HBaseConfiguration;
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
import org.apache.hadoop.hbase.io.hfile.HFileContextBuilder;
import org.apache.hadoop.hbase.io.hfile.HFileScanner;
import org.apache.hadoop.hbase.regionserver.BloomType;
import org.apache.hadoop.hbase.regionserver.HStoreFile;
import org.apache.hadoop.hbase.regionserver.StoreFileInfo;
import org.apache.hadoop.hbase.regionserver.StoreFileReader;
import org.apache.hadoop.hbase.regionserver.StoreFileWriter;
import org.apache.hadoop.hbase.util.BloomFilterUtil;
import org.apache.hadoop.hbase.util.Bytes;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Files of every layout cross both ways between Grampus and HBase's own reader and writer. */
class HFileTest {
  private static final TableName TABLE = TableName.valueOf("t");
  private static final int PREFIX_LENGTH = 6;
  /** Otherwise each pair of an encoding and a bloom type gets one codec. */
  private static final boolean EVERY_LAYOUT = Boolean.getBoolean("grampus.every.layout");
  private static final List<Algorithm> CODECS =
      List.of(Algorithm.NONE, Algorithm.GZ, Algorithm.SNAPPY, Algorithm.LZ4, Algorithm.ZSTD);

  /** HBase picks a codec's class once, from a configuration of its own making. */
  @BeforeAll
  static void chooseZstd() {
    Configuration configuration = HBaseConfiguration.create();
    configuration.set(Plugins.ZSTD_KEY, Plugins.ZSTD_CLASS);
    Algorithm.ZSTD.reload(configuration);
  }

  /** A bucket holds the same bytes as a directory. */
  static Stream<Kind> kindsWithFiles() {
    return Fixture.kinds().map(kind -> kind == Kind.HBASE ? kind : Kind.DIRECTORY).distinct();
  }

  @Tag(OnEveryServer.TAG)
  @ParameterizedTest
  @MethodSource("kindsWithFiles")
  void hbaseReadsEveryFileCellForCell(Kind kind) throws IOException, InterruptedException {
    // Real HBase would keep compacted files in their folder for two minutes.
    try (Server server = Server.of(kind).setting("hbase.hfile.compaction.discharger.interval", 100).start();
        Fixture hbase = new Fixture(server, "hbase.client.rpc.codec=" + KeyValueCodecWithTags.class.getName())) {
      Table table = hbase.create(TableDescriptorBuilder.newBuilder(TABLE).setColumnFamilies(layouts())
          .setValue("hbase.hstore.compaction.min", "1000"));
      Regions regions = new Regions(hbase.admin, TABLE);
      write(table, cell -> !isLate(cell));
      regions.flush();
      Set<Path> flushed = files(server);
      checkFiles(flushed, cell -> !isLate(cell));

      write(table, HFileTest::isLate);
      regions.flush();
      regions.majorCompact();
      while (files(server).size() > flushed.size() || !Collections.disjoint(files(server), flushed)) {
        Thread.sleep(20);
      }
      checkFiles(files(server), cell -> !CellUtil.isDelete(cell));
    }
  }

  /** {@code grampus inspect} also checks that the index and the bloom filter lead to each block. */
  @Test
  void grampusReadsWhatHBaseWrites(@TempDir Path folder) throws IOException {
    Configuration configuration = HBaseConfiguration.create();
    configuration.setInt(BloomFilterUtil.PREFIX_LENGTH_KEY, PREFIX_LENGTH);
    // Gives the index several levels, and the bloom filter several chunks.
    configuration.setInt("hfile.index.block.max.size", 128);
    configuration.setInt("hfile.index.block.min.entries", 2);
    configuration.setInt("io.storefile.bloom.block.size", 64);
    try (FileSystem files = new UnforkedFileSystem()) {
      files.initialize(folder.toUri(), configuration);
      for (ColumnFamilyDescriptor family : layouts()) {
        Path file = folder.resolve(family.getNameAsString());
        List<Cell> cells = cells(family.getName());
        StoreFileWriter writer = new StoreFileWriter.Builder(configuration, files)
            .withFilePath(new org.apache.hadoop.fs.Path(file.toUri())).withBloomType(family.getBloomFilterType())
            .withFileContext(new HFileContextBuilder().withBlockSize(family.getBlocksize()).withIncludesTags(true)
                .withCompression(family.getCompressionType()).withDataBlockEncoding(family.getDataBlockEncoding())
                .build())
            .build();
        writer.appendAll(cells);
        writer.appendMetadata(0, false);
        writer.close();

        String printed =
            Child.run(new ProcessBuilder(Checkout.grampusBinary().toString(), "inspect", "--cells", file.toString()));
        assertEquals(cells.stream().map(HFileTest::asInspected).toList(),
            printed.lines().filter(line -> line.contains("/seqid=")).toList(), family.getNameAsString());
        assertEquals(family.getBloomFilterType() != BloomType.NONE, printed.contains("\nBloom filter\n"), printed);
      }
    }
  }

  private static String asInspected(Cell cell) {
    return "  %s/%s:%s/%d/%s/vlen=%d/seqid=0 value=%s%s".formatted(Bytes.toString(CellUtil.cloneRow(cell)),
        Bytes.toString(CellUtil.cloneFamily(cell)), Bytes.toString(CellUtil.cloneQualifier(cell)), cell.getTimestamp(),
        cell.getType() == Cell.Type.Delete ? "DeleteVersion" : cell.getType(), cell.getValueLength(),
        Bytes.toStringBinary(CellUtil.cloneValue(cell)),
        Cells.tags(cell).stream().map(tag -> " tag100=" + tag).collect(Collectors.joining()));
  }

  /** The cells that only the second flush holds. */
  private static boolean isLate(Cell cell) {
    return CellUtil.matchingQualifier(cell, toBytes("column2"));
  }

  /** Each family must have one file, with those of its cells that are picked. */
  private static void checkFiles(Set<Path> files, Predicate<Cell> picked) throws IOException {
    Map<String, ColumnFamilyDescriptor> unread =
        layouts().stream().collect(Collectors.toMap(ColumnFamilyDescriptor::getNameAsString, family -> family));
    Configuration configuration = HBaseConfiguration.create();
    for (Path file : files) {
      StoreFileInfo info = StoreFileInfo.createStoreFileInfoForHFile(
          configuration, FileSystem.getLocal(configuration), new org.apache.hadoop.fs.Path(file.toUri()), true);
      HStoreFile storeFile = new HStoreFile(info, BloomType.ROW, CacheConfig.DISABLED);
      storeFile.initReader();
      String name = Bytes.toString(CellUtil.cloneFamily(storeFile.getFirstKey().orElseThrow()));
      ColumnFamilyDescriptor family = unread.remove(name);
      assertNotNull(family, "a second file of " + name);
      List<Cell> cells = cells(family.getName()).stream().filter(picked).toList();
      assertAll(name, () -> checkCells(cells, storeFile.getReader().getHFileReader(), configuration),
          () -> checkLayout(family, cells, storeFile.getReader()));
      storeFile.closeStoreFile(true);
    }
    assertEquals(Map.of(), unread);
  }

  private static List<ColumnFamilyDescriptor> layouts() {
    List<ColumnFamilyDescriptor> families = new ArrayList<>();
    for (DataBlockEncoding encoding : DataBlockEncoding.values()) {
      for (BloomType bloom : BloomType.values()) {
        Algorithm inTurn = CODECS.get((encoding.ordinal() + bloom.ordinal()) % CODECS.size());
        for (Algorithm compression : EVERY_LAYOUT ? CODECS : List.of(inTurn)) {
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

  private static void write(Table table, Predicate<Cell> picked) throws IOException {
    List<Put> puts = new ArrayList<>();
    List<Delete> deletes = new ArrayList<>();
    for (Cell cell : layouts().stream().flatMap(family -> cells(family.getName()).stream()).filter(picked).toList()) {
      if (CellUtil.isDelete(cell)) {
        deletes.add(new Delete(CellUtil.cloneRow(cell)).add(cell));
      } else {
        puts.add(new Put(CellUtil.cloneRow(cell)).add(cell));
      }
    }
    table.put(puts);
    table.delete(deletes);
  }

  private static Set<Path> files(Server server) throws IOException {
    return Folders.files(server.tableFiles()).keySet().stream()
        .filter(file -> file.getFileName().toString().matches("[0-9a-f]{32}")).collect(Collectors.toSet());
  }

  private static void checkCells(List<Cell> expected, HFile.Reader reader, Configuration configuration)
      throws IOException {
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
        Cell cell = expected.get(i);
        assertEquals(0, scanner.seekTo(cell), () -> "the index finds " + cell);
        assertSameCell(cell, scanner.getCell());
      }
    }
  }

  private static void checkLayout(ColumnFamilyDescriptor family, List<Cell> cells, StoreFileReader reader) {
    assertEquals(3, reader.getHFileVersion());
    assertEquals(family.getDataBlockEncoding(), reader.getHFileReader().getDataBlockEncoding());
    assertEquals(family.getCompressionType(), reader.getHFileReader().getTrailer().getCompressionCodec());
    assertEquals(family.getBloomFilterType(), reader.getBloomFilterType());
    for (Cell cell : cells) {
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
