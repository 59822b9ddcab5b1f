package grampus.harness;

import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.CompactionState;
import org.apache.hadoop.hbase.client.RegionInfo;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hadoop.hbase.util.FutureUtils;
import org.apache.hadoop.hbase.util.Threads;

/** A table's regions. Each method returns when its work is done, which those of {@link Admin} do not. */
public record Regions(Admin admin, TableName table) {
  private static final int POLL_MS = 5;
  private static final Duration PATIENCE = Duration.ofMinutes(10);

  /** In row order. */
  public List<RegionInfo> list() throws IOException {
    return admin.getRegions(table).stream().sorted(RegionInfo.COMPARATOR).toList();
  }

  /** The region that holds a row, after the one that ends at it, if there is one. */
  public List<RegionInfo> at(byte[] row) throws IOException {
    return list().stream().filter(region -> region.containsRow(row) || Bytes.equals(region.getEndKey(), row)).toList();
  }

  /** The start keys of all regions but the first. */
  public List<String> boundaries() throws IOException {
    return list().stream().skip(1).map(region -> Bytes.toStringBinary(region.getStartKey())).toList();
  }

  /** By region: a flush of a table is polled for, which adds the client's sleeps to its time. */
  public void flush() throws IOException {
    for (RegionInfo region : list()) {
      admin.flushRegion(region.getRegionName());
    }
  }

  public void majorCompact() throws IOException {
    admin.majorCompact(table);
    Instant deadline = Instant.now().plus(PATIENCE);
    while (isCompacting()) {
      if (Instant.now().isAfter(deadline)) {
        throw new IOException("the compaction of " + table + " never ended");
      }
      Threads.sleep(POLL_MS);
    }
  }

  public boolean isCompacting() throws IOException {
    return admin.getCompactionState(table) != CompactionState.NONE;
  }

  public void split(byte[] row) throws IOException {
    FutureUtils.get(admin.splitRegionAsync(at(row).get(0).getRegionName(), row));
  }

  /** Joins the two regions that meet at a row. */
  public void merge(byte[] row) throws IOException {
    byte[][] parents = at(row).stream().map(RegionInfo::getEncodedNameAsBytes).toArray(byte[][]::new);
    FutureUtils.get(admin.mergeRegionsAsync(parents, false));
  }
}
