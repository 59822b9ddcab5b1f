package grampus.bench;

import grampus.harness.Regions;
import grampus.harness.Rows;
import grampus.harness.Server;
import java.io.IOException;
import java.util.Locale;
import java.util.stream.IntStream;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.Durability;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.client.TableDescriptor;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;
import org.apache.hadoop.hbase.io.compress.Compression.Algorithm;
import org.apache.hadoop.hbase.io.encoding.DataBlockEncoding;

/** The times of Admin calls as a client with default settings sees them, so with its pauses between polls. */
final class SchemaChanges {
  private static final TableName TABLE = TableName.valueOf("original");
  private static final TableName CLONE = TableName.valueOf("clone");
  private static final String SNAPSHOT = "snapshot";
  /** Of the calls that are quick on both servers. */
  private static final int REPEATS = 3;

  private interface Call {
    void run() throws IOException;
  }

  private final Fixture fixture;
  private final Admin admin;

  private SchemaChanges(Fixture fixture) {
    this.fixture = fixture;
    admin = fixture.regions().admin();
  }

  static void measure(Contender contender, Options options, Figures figures) throws IOException {
    try (Server server = contender.tuned(contender.argumentsForManyRegions(options), options).start();
        Fixture fixture = new Fixture(server, options.rows())) {
      SchemaChanges changes = new SchemaChanges(fixture);
      changes.createToDrop(1, new Figures()); // Warms up.
      changes.dropClone();
      for (int i = 0; i < REPEATS; i++) {
        changes.createToDrop(1, figures);
        changes.dropClone();
      }
      changes.cloneLoaded(figures);
      changes.createToDrop(options.regions(), figures);
    }
  }

  /** Each region holds one row. The clone is left, since dropping many regions takes HBase long. */
  private void createToDrop(int regions, Figures figures) throws IOException {
    String size = String.format(Locale.ROOT, regions == 1 ? ", %d region, ms" : ", %,d regions, ms", regions);
    TableDescriptor descriptor =
        TableDescriptorBuilder.newBuilder(TABLE).setColumnFamily(ColumnFamilyDescriptorBuilder.of(Rows.FAMILY)).build();
    byte[][] splits = regions == 1 ? null : IntStream.range(1, regions).mapToObj(Rows::key).toArray(byte[][]::new);
    time(figures, "create" + size, () -> admin.createTable(descriptor, splits));
    put(0, regions);

    TableDescriptor altered = TableDescriptorBuilder.newBuilder(descriptor)
        .modifyColumnFamily(ColumnFamilyDescriptorBuilder.newBuilder(Rows.FAMILY).setMaxVersions(2).build()).build();
    time(figures, "alter" + size, () -> admin.modifyTable(altered));
    Rows.require(admin.getDescriptor(TABLE).getColumnFamily(Rows.FAMILY).getMaxVersions() == 2, "no change", TABLE);
    time(figures, "snapshot" + size, () -> admin.snapshot(SNAPSHOT, TABLE));
    put(regions, regions + 1);

    time(figures, "disable" + size, () -> admin.disableTable(TABLE));
    time(figures, "restore" + size, () -> admin.restoreSnapshot(SNAPSHOT));
    time(figures, "enable" + size, () -> admin.enableTable(TABLE));
    verify(TABLE, regions, regions);

    admin.disableTable(TABLE);
    time(figures, "truncate" + size, () -> admin.truncateTable(TABLE, true));
    verify(TABLE, regions, 0);
    admin.disableTable(TABLE);
    time(figures, "drop" + size, () -> admin.deleteTable(TABLE));
    Rows.require(!admin.tableExists(TABLE), "a dropped table", TABLE);

    time(figures, "clone" + size, () -> admin.cloneSnapshot(SNAPSHOT, CLONE));
    verify(CLONE, regions, regions);
    admin.deleteSnapshot(SNAPSHOT);
  }

  private void cloneLoaded(Figures figures) throws IOException {
    fixture.describe(DataBlockEncoding.NONE, Durability.USE_DEFAULT, Algorithm.NONE);
    fixture.makeLoaded();
    admin.snapshot(SNAPSHOT, fixture.regions().table());
    String label = String.format(Locale.ROOT, "clone, 1 region of %,d rows, ms", fixture.rows());
    for (int i = 0; i < REPEATS; i++) {
      time(figures, label, () -> admin.cloneSnapshot(SNAPSHOT, CLONE));
      verify(CLONE, 1, fixture.rows());
      dropClone();
    }
    admin.deleteSnapshot(SNAPSHOT);
  }

  private void dropClone() throws IOException {
    admin.disableTable(CLONE);
    admin.deleteTable(CLONE);
  }

  private void put(int from, int until) throws IOException {
    try (Table table = open(TABLE)) {
      table.put(Rows.puts(IntStream.range(from, until)));
    }
    new Regions(admin, TABLE).flush();
  }

  private void verify(TableName name, int regions, int rows) throws IOException {
    Rows.require(admin.getRegions(name).size() == regions, "not " + regions + " regions", name);
    try (Table table = open(name)) {
      Rows.verifyAll(table, rows);
    }
  }

  private Table open(TableName name) throws IOException {
    admin.getConnection().clearRegionLocationCache();
    return admin.getConnection().getTable(name);
  }

  private static void time(Figures figures, String label, Call call) throws IOException {
    long start = System.nanoTime();
    call.run();
    figures.cost(label, (System.nanoTime() - start) / 1e6);
  }
}
