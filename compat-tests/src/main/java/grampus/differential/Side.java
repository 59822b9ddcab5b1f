package grampus.differential;

import grampus.harness.Regions;
import java.io.IOException;
import java.util.List;
import java.util.UUID;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.HConstants;
import org.apache.hadoop.hbase.KeepDeletedCells;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptor;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.Durability;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.RegionInfo;
import org.apache.hadoop.hbase.client.RegionLocator;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;
import org.apache.hadoop.hbase.io.compress.Compression;
import org.apache.hadoop.hbase.io.encoding.DataBlockEncoding;
import org.apache.hadoop.hbase.ipc.BlockingRpcClient;
import org.apache.hadoop.hbase.ipc.RpcClientFactory;
import org.apache.hadoop.hbase.regionserver.BloomType;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hbase.thirdparty.com.google.common.util.concurrent.MoreExecutors;

/** One of the two servers being compared. */
final class Side implements AutoCloseable {
  enum Role {
    /** Keeps each file in one plain block: near the start of another, HBase can pass over family markers. */
    REFERENCE,
    SUBJECT
  }

  /** In a shared table this takes in a slot's digits and one byte more. Alone, most rows are shorter. */
  private static final int BLOOM_PREFIX_BYTES = 4;

  private final Role role;
  /** Keeps this side's tables apart from the other's, when one server plays both. */
  private final String prefix = "differential-" + UUID.randomUUID() + "-";
  private final Connection patient;
  private final Connection impatient;
  private final Admin admin;

  Side(Role role, Configuration server) throws IOException {
    this.role = role;
    Configuration settings = new Configuration(server);
    settings.setInt(HConstants.HBASE_CLIENT_PAUSE, 10);
    patient = ConnectionFactory.createConnection(settings);
    admin = patient.getAdmin();
    // A step's first error is its answer.
    settings = new Configuration(settings);
    settings.setInt(HConstants.HBASE_CLIENT_RETRIES_NUMBER, 0);
    settings.setInt(HConstants.HBASE_RPC_TIMEOUT_KEY, 20_000);
    settings.setInt(HConstants.HBASE_CLIENT_SCANNER_TIMEOUT_PERIOD, 20_000);
    // Handing a call from thread to thread costs more than the call.
    settings.set(RpcClientFactory.CUSTOM_RPC_CLIENT_IMPL_CONF_KEY, BlockingRpcClient.class.getName());
    impatient = ConnectionFactory.createConnection(settings);
  }

  /** Creates a table whose files and regions change only when a script says so. */
  void create(int number, Term table, byte[][] splits) throws IOException {
    TableDescriptorBuilder descriptor =
        TableDescriptorBuilder.newBuilder(name(number)).setValue("hbase.hstore.compaction.min", "1000");
    // Not SKIP_WAL: as a table's setting, it makes HBase give every cell the sequence id 0.
    descriptor.setDurability(Durability.ASYNC_WAL);
    if (role == Role.SUBJECT) {
      descriptor.setValue("hbase.table.sanity.checks", "false"); // Allows blocks under 1 KiB.
    } else {
      // Leaves no file for the compaction that HBase starts after a split or merge. A requested major one takes all.
      descriptor.setValue("hbase.hstore.compaction.max", "0");
    }
    table.all("family").forEach(family -> descriptor.setColumnFamily(family(family)));
    if (splits.length == 0) {
      admin.createTable(descriptor.build());
    } else {
      admin.createTable(descriptor.build(), splits);
    }
  }

  private ColumnFamilyDescriptor family(Term term) {
    ColumnFamilyDescriptorBuilder family =
        ColumnFamilyDescriptorBuilder.newBuilder(Notation.bytes(term.text(0)));
    if (role == Role.REFERENCE) {
      family.setBlocksize(1 << 20);
    }
    for (Term option : term.from(1)) {
      switch (option.word()) {
        case "versions" -> family.setMaxVersions(option.number(0));
        case "min-versions" -> family.setMinVersions(option.number(0));
        case "ttl" -> family.setTimeToLive(option.number(0));
        case "keep-deleted" -> family.setKeepDeletedCells(KeepDeletedCells.valueOf(option.text(0)));
        case "new-version-behavior" -> family.setNewVersionBehavior(true);
        case "layout" -> {
          if (role == Role.SUBJECT) {
            family
                .setBlocksize(option.number(0))
                .setDataBlockEncoding(DataBlockEncoding.valueOf(option.text(1)))
                .setCompressionType(Compression.Algorithm.valueOf(option.text(2)))
                .setBloomFilterType(BloomType.valueOf(option.text(3)))
                .setConfiguration("RowPrefixBloomFilter.prefix_length", "" + BLOOM_PREFIX_BYTES);
          }
        }
        default -> throw option.unknown();
      }
    }
    return family.build();
  }

  Table table(int number) throws IOException {
    return impatient.getTable(name(number), MoreExecutors.newDirectExecutorService());
  }

  void flush(int number) throws IOException {
    admin.flush(name(number));
  }

  void compact(int number) throws IOException {
    new Regions(admin, name(number)).majorCompact();
  }

  void reshape(int number, boolean splits, byte[] row) throws IOException, InterruptedException {
    Regions regions = new Regions(admin, name(number));
    if (role == Role.REFERENCE) {
      clearAway(regions.at(row));
    }
    if (splits) {
      regions.split(row);
    } else {
      regions.merge(row);
    }
    try (RegionLocator locator = impatient.getRegionLocator(name(number))) {
      locator.clearRegionLocationCache();
    }
  }

  /**
   * HBase refuses a split or merge while anything is left of the last. And a failed read never lets go of its files,
   * so the new region would take in those that a compaction has replaced. Opening the parents again removes them.
   */
  private void clearAway(List<RegionInfo> parents) throws IOException, InterruptedException {
    for (RegionInfo parent : parents) {
      admin.unassign(parent.getRegionName());
      admin.assign(parent.getRegionName());
    }
    // Meta names a merged region's parents until the janitor's procedure has run, and till then it cannot merge.
    try (Table meta = patient.getTable(TableName.META_TABLE_NAME)) {
      for (RegionInfo parent : parents) {
        Get mark = new Get(parent.getRegionName()).addColumn(HConstants.CATALOG_FAMILY, Bytes.toBytes("merge0000"));
        while (meta.exists(mark)) {
          admin.runCatalogJanitor();
          Thread.sleep(50);
        }
      }
    }
  }

  void drop(int number) throws IOException {
    admin.disableTable(name(number));
    admin.deleteTable(name(number));
  }

  private TableName name(int number) {
    return TableName.valueOf(prefix + number);
  }

  @Override
  public void close() throws IOException {
    impatient.close();
    admin.close();
    patient.close();
  }
}
