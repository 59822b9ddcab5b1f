package grampus.compat;

import grampus.harness.Regions;
import java.io.IOException;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptor;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.TableDescriptor;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;
import org.apache.hadoop.hbase.io.encoding.DataBlockEncoding;
import org.apache.hadoop.hbase.util.Bytes;

/** Keeps changing a table's files, regions and descriptor, but never its rows. Each method is for one thread. */
final class Churn {
  private static final int MOST_REGIONS = 6;

  private final Regions regions;
  private final List<String> splitRows;
  private final AtomicInteger compactions = new AtomicInteger();
  private final AtomicInteger splits = new AtomicInteger();
  private final AtomicInteger merges = new AtomicInteger();
  private int alters;

  Churn(Regions regions, List<String> splitRows) {
    this.regions = regions;
    this.splitRows = splitRows;
  }

  /** Leaves time for files to gather, so that the server also compacts unasked. */
  void flushAndCompact() throws IOException, InterruptedException {
    for (int left = ThreadLocalRandom.current().nextInt(1, 6); left > 0; left--) {
      regions.admin().flush(regions.table());
      Thread.sleep(ThreadLocalRandom.current().nextInt(20));
    }
    regions.admin().majorCompact(regions.table());
    compactions.incrementAndGet();
  }

  void splitOrMerge() throws IOException, InterruptedException {
    List<String> boundaries = regions.boundaries();
    if (boundaries.size() > ThreadLocalRandom.current().nextInt(Math.min(MOST_REGIONS - 1, splitRows.size()))) {
      regions.merge(anyOf(boundaries));
      merges.incrementAndGet();
    } else {
      regions.split(anyOf(splitRows.stream().filter(row -> !boundaries.contains(row)).toList()));
      splits.incrementAndGet();
    }
    Thread.sleep(ThreadLocalRandom.current().nextInt(50));
  }

  /** Gives every family the next encoding. */
  void alter() throws IOException {
    TableDescriptor old = regions.admin().getDescriptor(regions.table());
    TableDescriptorBuilder altered = TableDescriptorBuilder.newBuilder(old);
    DataBlockEncoding encoding = DataBlockEncoding.values()[++alters % DataBlockEncoding.values().length];
    for (ColumnFamilyDescriptor family : old.getColumnFamilies()) {
      altered.modifyColumnFamily(
          ColumnFamilyDescriptorBuilder.newBuilder(family).setDataBlockEncoding(encoding).build());
    }
    regions.admin().modifyTable(altered.build());
  }

  /** Whether compactions, splits and merges have each happened so often. */
  boolean hasDoneEach(int times) {
    return Stream.of(compactions, splits, merges).allMatch(count -> count.get() >= times);
  }

  private static byte[] anyOf(List<String> rows) {
    return Bytes.toBytes(rows.get(ThreadLocalRandom.current().nextInt(rows.size())));
  }
}
