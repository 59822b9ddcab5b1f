package upstream;

import static upstream.Cluster.admin;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.CellComparator;
import org.apache.hadoop.hbase.RegionMetrics;
import org.apache.hadoop.hbase.ServerName;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Append;
import org.apache.hadoop.hbase.client.CheckAndMutate;
import org.apache.hadoop.hbase.client.CheckAndMutateResult;
import org.apache.hadoop.hbase.client.CompactionState;
import org.apache.hadoop.hbase.client.Delete;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.Increment;
import org.apache.hadoop.hbase.client.Mutation;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.RegionInfo;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.ResultScanner;
import org.apache.hadoop.hbase.client.RowMutations;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.client.TableDescriptor;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;
import org.apache.hadoop.hbase.io.hfile.BlockCache;
import org.apache.hadoop.hbase.io.hfile.CacheConfig;
import org.apache.hadoop.hbase.regionserver.HRegion;
import org.apache.hadoop.hbase.regionserver.HStore;
import org.apache.hadoop.hbase.regionserver.HStoreFile;
import org.apache.hadoop.hbase.regionserver.OperationStatus;
import org.apache.hadoop.hbase.regionserver.ScanInfo;
import org.apache.hadoop.hbase.util.Threads;
import org.apache.hadoop.hbase.wal.WAL;

/** Stands in for HRegion, sending each operation to a region of the external server. */
public class RemoteRegion {
  private final RegionInfo info;

  private RemoteRegion(RegionInfo info) { this.info = info; }

  static HRegion of(RegionInfo info) {
    return StandIn.of(HRegion.class, new RemoteRegion(info), "checkAndMutate", "checkAndRowMutate");
  }

  /** Turns the free-standing region that a test asks for into a table of one region. */
  public static HRegion create(RegionInfo wanted, TableDescriptor schema) throws Exception {
    TableName table = schema.getTableName();
    if (table.isSystemTable() || !wanted.isFirst() || !wanted.isLast()) throw Main.unreachable("region " + wanted);
    if (admin().tableExists(table)) Cluster.drop(table);
    // A free-standing region compacts only when told to, and never waits for a compaction.
    admin().createTable(TableDescriptorBuilder.newBuilder(schema).setValue("hbase.hstore.compaction.min", "1000")
      .setValue("hbase.hstore.blockingStoreFiles", "1000").build());
    return of(admin().getRegions(table).get(0));
  }

  private Table table() throws IOException { return Cluster.connection().getTable(info.getTable()); }

  private RegionMetrics metrics() throws IOException {
    ServerName server = table().getRegionLocator().getRegionLocation(info.getStartKey(), true).getServerName();
    return admin().getRegionMetrics(server, info.getTable()).stream()
      .filter(region -> Arrays.equals(region.getRegionName(), info.getRegionName())).findAny().orElseThrow();
  }

  // From here on, the methods of HRegion that have a public equivalent.

  public RegionInfo getRegionInfo() { return info; }
  public TableDescriptor getTableDescriptor() throws IOException { return table().getDescriptor(); }
  public CellComparator getCellComparator() { return CellComparator.getInstance(); }
  public WAL getWAL() { return null; }
  public void setBlockCache(BlockCache cache) {}
  public long initialize() { return 0; }
  public Map<byte[], List<HStoreFile>> close() { return null; }
  public void put(Put put) throws IOException { table().put(put); }
  public void delete(Delete delete) throws IOException { table().delete(delete); }
  public Result get(Get get) throws IOException { return table().get(get); }
  public Result append(Append append) throws IOException { return table().append(append); }
  public Result increment(Increment increment) throws IOException { return table().increment(increment); }
  public Result append(Append append, long group, long nonce) throws IOException { return append(append); }

  public Result increment(Increment increment, long group, long nonce) throws IOException {
    return increment(increment);
  }

  public Result mutateRow(RowMutations row) throws IOException { return table().mutateRow(row); }

  public CheckAndMutateResult checkAndMutate(CheckAndMutate check) throws IOException {
    return table().checkAndMutate(check);
  }

  public OperationStatus[] batchMutate(Mutation[] mutations) throws IOException, InterruptedException {
    table().batch(List.of(mutations), new Object[mutations.length]);
    return Collections.nCopies(mutations.length, OperationStatus.SUCCESS).toArray(new OperationStatus[0]);
  }

  public HRegion.FlushResult flush(boolean allFamilies) throws IOException {
    admin().flushRegion(info.getRegionName());
    return null;
  }

  /** HRegion compacts before it returns, whereas Admin only queues the work: watch for its end. */
  public void compact(boolean major) throws IOException {
    if (metrics().getStoreFileCount() == 0) return;
    long last = metrics().getLastMajorCompactionTimestamp();
    if (major) admin().majorCompactRegion(info.getRegionName());
    else admin().compactRegion(info.getRegionName());
    for (int polls = major ? 250 : 15; polls > 0 && metrics().getLastMajorCompactionTimestamp() == last; polls--) {
      Threads.sleep(20);
    }
    waitForFlushesAndCompactions();
  }

  public void waitForFlushesAndCompactions() throws IOException {
    while (admin().getCompactionStateForRegion(info.getRegionName()) != CompactionState.NONE) Threads.sleep(20);
  }

  public List<HStore> getStores() throws IOException {
    List<HStore> stores = new ArrayList<>();
    for (byte[] family : getTableDescriptor().getColumnFamilyNames()) stores.add(getStore(family));
    return stores;
  }

  public HStore getStore(byte[] family) throws IOException {
    TableDescriptor schema = getTableDescriptor();
    return StandIn.of(HStore.class, new Object() {
      public CacheConfig getCacheConfig() { return CacheConfig.DISABLED; }

      public int getStorefilesCount() throws IOException {
        if (schema.getColumnFamilyCount() != 1) throw Main.unreachable("the files of one store among several");
        return metrics().getStoreFileCount();
      }

      public ScanInfo getScanInfo() {
        return StandIn.of(ScanInfo.class, new Object() {
          public int getMaxVersions() { return schema.getColumnFamily(family).getMaxVersions(); }
        });
      }
    });
  }

  /** Reads one row ahead, since `next` tells whether more follow. */
  public Object getScanner(Scan scan) throws Exception {
    ResultScanner rows = table().getScanner(scan);
    return StandIn.of(Class.forName(Main.HBASE + "regionserver.RegionScannerImpl"), new Object() {
      private Result ahead = rows.next();

      public boolean next(List<Cell> cells) throws IOException {
        if (ahead == null) return false;
        cells.addAll(ahead.listCells());
        ahead = rows.next();
        return ahead != null;
      }

      public void close() { rows.close(); }
    });
  }
}
