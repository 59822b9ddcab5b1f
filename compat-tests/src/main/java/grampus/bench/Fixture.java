package grampus.bench;

import java.io.IOException;
import java.util.SplittableRandom;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.Durability;
import org.apache.hadoop.hbase.client.RegionInfo;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.client.TableDescriptor;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;
import org.apache.hadoop.hbase.io.encoding.DataBlockEncoding;

/**
 * A server's one table, of one region. It never splits or compacts and flushes when told to, so both servers read
 * the same files, and no background work falls into one workload's time by chance.
 */
final class Fixture {
  private static final TableName NAME = TableName.valueOf("bench");
  private static final long FLUSH_SIZE_BYTES = 1L << 30;

  private final Connection connection;
  private final int rows;
  private TableDescriptor descriptor;
  private boolean exists;
  /** Whether the table has {@code descriptor} and holds the loaded rows, unchanged. */
  private boolean loaded;

  Fixture(Connection connection, int rows) {
    this.connection = connection;
    this.rows = rows;
  }

  int rows() {
    return rows;
  }

  Table table() throws IOException {
    return connection.getTable(NAME);
  }

  /** Says what kind of table later calls make. */
  void describe(DataBlockEncoding encoding, Durability durability) {
    TableDescriptor wanted = TableDescriptorBuilder.newBuilder(NAME)
        .setColumnFamily(ColumnFamilyDescriptorBuilder.newBuilder(Rows.FAMILY).setDataBlockEncoding(encoding).build())
        .setDurability(durability)
        .setSplitEnabled(false)
        .setCompactionEnabled(false)
        .setMemStoreFlushSize(FLUSH_SIZE_BYTES)
        .setValue("hbase.hstore.blockingStoreFiles", "1000")
        .build();
    loaded &= wanted.equals(descriptor);
    descriptor = wanted;
  }

  void makeEmpty() throws IOException {
    loaded = false;
    try (Admin admin = connection.getAdmin()) {
      if (exists) {
        admin.disableTable(NAME);
        admin.deleteTable(NAME);
        exists = false;
      }
      admin.createTable(descriptor);
      exists = true;
    }
    connection.clearRegionLocationCache();
  }

  /** Leaves all rows flushed and cached. */
  void makeLoaded() throws IOException {
    if (loaded) {
      return;
    }
    Job load = Load.prepare(this);
    try (Table table = table()) {
      while (!load.isOver(false)) {
        load.call(table, 0, new SplittableRandom(0));
      }
      load.verify(table);
    }
    loaded = true;
  }

  /** Like {@link #makeLoaded}, for a job that will change the rows. */
  void makeLoadedForWriting() throws IOException {
    makeLoaded();
    loaded = false;
  }

  /** Flushes by region: a flush of a table is polled for, which would add the client's sleeps to its time. */
  void flush() throws IOException {
    try (Admin admin = connection.getAdmin()) {
      for (RegionInfo region : admin.getRegions(NAME)) {
        admin.flushRegion(region.getRegionName());
      }
    }
  }
}
