package grampus.bench;

import grampus.harness.Regions;
import grampus.harness.Rows;
import grampus.harness.Server;
import java.io.IOException;
import java.util.List;
import java.util.SplittableRandom;
import org.apache.hadoop.hbase.HRegionLocation;
import org.apache.hadoop.hbase.RegionMetrics;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.ClusterConnection;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.Durability;
import org.apache.hadoop.hbase.client.SecureBulkLoadClient;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.client.TableDescriptor;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;
import org.apache.hadoop.hbase.io.compress.Compression.Algorithm;
import org.apache.hadoop.hbase.io.encoding.DataBlockEncoding;
import org.apache.hadoop.hbase.util.Pair;

/**
 * A connection to a server, and its one table. Unless described as self-keeping, the table has one region, and flushes
 * and compacts only when told to. So both servers read the same files, and no background work falls into one
 * workload's time by chance.
 */
final class Fixture implements AutoCloseable {
  /** Those under which groups measure. */
  static final List<Algorithm> CODECS = List.of(Algorithm.NONE, Algorithm.ZSTD);
  private static final TableName NAME = TableName.valueOf("bench");
  private static final long FLUSH_SIZE_BYTES = 1L << 30;

  private final Connection connection;
  private final Admin admin;
  private final int rows;
  private TableDescriptor descriptor;
  private boolean exists;
  /** Whether the table has {@code descriptor} and holds the loaded rows, unchanged. */
  private boolean loaded;

  Fixture(Server server, int rows) throws IOException {
    connection = ConnectionFactory.createConnection(server.configuration());
    admin = connection.getAdmin();
    this.rows = rows;
  }

  int rows() {
    return rows;
  }

  Table table() throws IOException {
    return connection.getTable(NAME);
  }

  Regions regions() {
    return new Regions(admin, NAME);
  }

  /** Says what kind of table later calls make. */
  void describe(DataBlockEncoding encoding, Durability durability, Algorithm codec) {
    describe(TableDescriptorBuilder.newBuilder(NAME)
        .setColumnFamily(ColumnFamilyDescriptorBuilder.newBuilder(Rows.FAMILY).setDataBlockEncoding(encoding)
            .setCompressionType(codec).build())
        .setDurability(durability)
        .setSplitEnabled(false)
        .setMemStoreFlushSize(FLUSH_SIZE_BYTES)
        .setValue("hbase.hstore.compaction.min", "1000")
        .setValue("hbase.hstore.blockingStoreFiles", "1000")
        .build());
  }

  /** Later calls make a table with default settings but for its flush size. */
  void describeSelfKeeping(long flushSizeBytes) {
    describe(TableDescriptorBuilder.newBuilder(NAME).setColumnFamily(ColumnFamilyDescriptorBuilder.of(Rows.FAMILY))
        .setMemStoreFlushSize(flushSizeBytes).build());
  }

  private void describe(TableDescriptor wanted) {
    loaded &= wanted.equals(descriptor);
    descriptor = wanted;
  }

  void makeEmpty() throws IOException {
    loaded = false;
    if (exists) {
      admin.disableTable(NAME);
      admin.deleteTable(NAME);
      exists = false;
    }
    admin.createTable(descriptor);
    exists = true;
    connection.clearRegionLocationCache();
  }

  /** Leaves all rows flushed, and cached as far as they fit. */
  void makeLoaded() throws IOException {
    if (!loaded) {
      fill(Load.prepare(this));
      loaded = true;
    }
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

  void requireFiles(int count) throws IOException {
    List<Integer> files = admin.getRegionMetrics(admin.getRegionServers().iterator().next(), NAME).stream()
        .map(RegionMetrics::getStoreFileCount).toList();
    Rows.require(files.equals(List.of(count)), "not one region of " + count + " files", files);
  }

  /** Requires that the server has neither split the table nor begun to compact it. */
  void requireUndisturbed() throws IOException {
    Rows.require(regions().list().size() == 1 && !regions().isCompacting(), "work that nobody asked for", NAME);
  }

  @Override
  public void close() throws IOException {
    connection.close();
  }
}
