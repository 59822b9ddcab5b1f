package grampus.bench;

import grampus.harness.Regions;
import grampus.harness.Rows;
import grampus.harness.Server;
import grampus.harness.Threads;
import java.io.IOException;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import org.apache.hadoop.hbase.HRegionLocation;
import org.apache.hadoop.hbase.RegionMetrics;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.AsyncConnection;
import org.apache.hadoop.hbase.client.AsyncTable;
import org.apache.hadoop.hbase.client.ClusterConnection;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.Durability;
import org.apache.hadoop.hbase.client.RegionLocator;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.SecureBulkLoadClient;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.client.TableDescriptor;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;
import org.apache.hadoop.hbase.io.compress.Compression.Algorithm;
import org.apache.hadoop.hbase.io.encoding.DataBlockEncoding;
import org.apache.hadoop.hbase.util.FutureUtils;
import org.apache.hadoop.hbase.util.Pair;

/**
 * A connection to a server, and its one table. Unless described as self-keeping, the table keeps its regions, and
 * flushes and compacts only when told to. So both servers read the same files, and no background work falls into one
 * workload's time by chance.
 */
final class Fixture implements AutoCloseable {
  /** Those under which groups measure. */
  static final List<Algorithm> CODECS = List.of(Algorithm.NONE, Algorithm.ZSTD);
  private static final TableName NAME = TableName.valueOf("bench");
  private static final long FLUSH_SIZE_BYTES = 1L << 30;
  private static final int FLUSHES_AT_ONCE = 8;

  private final Connection connection;
  private final Admin admin;
  private final int baseRows;
  private AsyncConnection asyncConnection;
  private Shape shape = Shape.BASE;
  private TableDescriptor descriptor;
  private boolean exists;
  /** Whether the table has {@code descriptor} and {@code shape}, and holds the loaded rows, unchanged. */
  private boolean loaded;

  Fixture(Server server, int rows) throws IOException {
    connection = ConnectionFactory.createConnection(server.configuration());
    admin = connection.getAdmin();
    baseRows = rows;
  }

  int rows() {
    return shape.rows(baseRows);
  }

  Shape shape() {
    return shape;
  }

  Table table() throws IOException {
    return connection.getTable(NAME);
  }

  AsyncTable<?> asyncTable() throws IOException {
    if (asyncConnection == null) {
      asyncConnection = FutureUtils.get(ConnectionFactory.createAsyncConnection(connection.getConfiguration()));
    }
    return asyncConnection.getTable(NAME);
  }

  Regions regions() {
    return new Regions(admin, NAME);
  }

  /** Several regions at once, as each flush waits for the disk. */
  void flush() throws IOException {
    try (Threads threads = new Threads(FLUSHES_AT_ONCE)) {
      threads.forEach(regions().list(), region -> admin.flushRegion(region.getRegionName()));
    }
  }

  /** Says what kind of table later calls make. */
  void describe(DataBlockEncoding encoding, Durability durability, Algorithm codec) {
    describe(Shape.BASE.codec(codec), encoding, durability, Map.of());
  }

  void describe(Shape wanted, DataBlockEncoding encoding, Durability durability, Map<String, String> settings) {
    TableDescriptorBuilder table = TableDescriptorBuilder.newBuilder(NAME)
        .setColumnFamily(ColumnFamilyDescriptorBuilder.newBuilder(Rows.FAMILY).setDataBlockEncoding(encoding)
            .setCompressionType(wanted.codec()).setMaxVersions(wanted.versions()).build())
        .setDurability(durability)
        .setSplitEnabled(false)
        // Grampus would otherwise compact the deleted rows away.
        .setCompactionEnabled(wanted.markers() == 0)
        .setMemStoreFlushSize(FLUSH_SIZE_BYTES)
        .setValue("hbase.hstore.compaction.min", "1000")
        .setValue("hbase.hstore.blockingStoreFiles", "1000");
    settings.forEach(table::setValue);
    describe(wanted, table.build());
  }

  /** Later calls make a table with default settings but for its flush size. */
  void describeSelfKeeping(long flushSizeBytes) {
    describe(Shape.BASE, TableDescriptorBuilder.newBuilder(NAME)
        .setColumnFamily(ColumnFamilyDescriptorBuilder.of(Rows.FAMILY)).setMemStoreFlushSize(flushSizeBytes).build());
  }

  private void describe(Shape wantedShape, TableDescriptor wanted) {
    loaded &= wanted.equals(descriptor) && wantedShape.equals(shape);
    descriptor = wanted;
    shape = wantedShape;
  }

  void makeEmpty() throws IOException {
    loaded = false;
    if (exists) {
      admin.disableTable(NAME);
      admin.deleteTable(NAME);
      exists = false;
    }
    if (shape.regions() == 1) {
      admin.createTable(descriptor);
    } else {
      admin.createTable(descriptor, IntStream.range(1, shape.regions())
          .mapToObj(region -> Rows.key((int) ((long) region * rows() / shape.regions()))).toArray(byte[][]::new));
    }
    exists = true;
    connection.clearRegionLocationCache();
    // One scan of meta fills the client's cache, in place of one for each region.
    try (RegionLocator locator = connection.getRegionLocator(NAME)) {
      locator.getAllRegionLocations();
    }
    if (asyncConnection != null) {
      asyncConnection.clearRegionLocationCache();
    }
  }

  /** Leaves all rows where the shape wants them, and cached as far as they fit. */
  void makeLoaded() throws IOException {
    if (loaded) {
      return;
    }
    makeEmpty();
    try (Table table = table()) {
      Load.toShape(this, table);
      boolean keepsItself = descriptor.isSplitEnabled();
      // A large table, or a small memory, takes more than one flush.
      if (!keepsItself && shape.filesWithMarkers() == 1 && files().stream().anyMatch(count -> count > 1)) {
        regions().majorCompact();
      }
      verifyAll(table);
    }
    loaded = true;
  }

  /** Requires exactly the loaded rows. This also fills the block cache. */
  void verifyAll(Table table) throws IOException {
    Rows.scan(table, new Scan(), IntStream.range(0, rows()), shape.layout()::verify);
  }

  /** Runs a {@link Load} to its end, untimed. */
  void fill(Job load) throws IOException {
    try (Table table = table()) {
      while (!load.isOver(false)) {
        load.call(table, 0, new SplittableRandom(0));
      }
      load.verify(table);
    }
  }

  /** Like {@link #makeLoaded}, for a job that will change the rows. */
  void makeLoadedForWriting() throws IOException {
    makeLoaded();
    loaded = false;
  }

  /** The files stay where they are. */
  void bulkLoad(List<String> files) throws IOException {
    try (Table table = table()) {
      HRegionLocation region = table.getRegionLocator().getRegionLocation(new byte[0]);
      SecureBulkLoadClient client = new SecureBulkLoadClient(connection.getConfiguration(), table);
      String token = client.prepareBulkLoad(connection);
      Rows.require(client.secureBulkLoadHFiles(((ClusterConnection) connection).getClient(region.getServerName()),
          files.stream().map(file -> Pair.newPair(Rows.FAMILY, file)).toList(), region.getRegion().getRegionName(),
          true, null, token, true), "not loaded", files);
      client.cleanupBulkLoad(connection, token);
    }
  }

  /** In each region. */
  void requireFiles(int count) throws IOException {
    List<Integer> files = files();
    Rows.require(files.equals(Collections.nCopies(shape.regions(), count)), "not " + count + " files a region", files);
  }

  private List<Integer> files() throws IOException {
    return admin.getRegionMetrics(admin.getRegionServers().iterator().next(), NAME).stream()
        .map(RegionMetrics::getStoreFileCount).toList();
  }

  /** Requires that the server has neither split the table nor begun to compact it, and kept a loaded one's files. */
  void requireUndisturbed() throws IOException {
    Rows.require(regions().list().size() == shape.regions() && !regions().isCompacting(), "work that nobody asked for",
        NAME);
    if (loaded) {
      requireFiles(shape.filesWithMarkers());
    }
  }

  @Override
  public void close() throws IOException {
    if (asyncConnection != null) {
      asyncConnection.close();
    }
    connection.close();
  }
}
