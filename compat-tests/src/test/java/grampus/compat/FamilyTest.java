package grampus.compat;

import static grampus.compat.Cells.F;
import static grampus.compat.Cells.Q;
import static grampus.compat.Cells.put;
import static grampus.compat.Cells.scan;
import static grampus.compat.Fixture.schema;
import static org.apache.hadoop.hbase.util.Bytes.toBytes;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import grampus.harness.Regions;
import grampus.harness.Server;
import grampus.harness.Server.Kind;
import java.io.IOException;
import java.util.List;
import java.util.SplittableRandom;
import org.apache.hadoop.hbase.DoNotRetryIOException;
import org.apache.hadoop.hbase.KeyValue;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.Delete;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.io.compress.Compression.Algorithm;
import org.apache.hadoop.hbase.util.Bytes;

/** Families whose settings ask for storage that HBase has a special way of providing. */
class FamilyTest {
  private static final int CELL_LIMIT_BYTES = 10 << 20;
  private static final int MOB_THRESHOLD_BYTES = 1000;

  @OnEveryServer
  void aMobFamilyHoldsValuesUpToTheCellLimit(Fixture hbase) throws IOException {
    Table table = hbase.create(schema("f").modifyColumnFamily(
        ColumnFamilyDescriptorBuilder.newBuilder(F).setMobEnabled(true).setMobThreshold(MOB_THRESHOLD_BYTES).build()));
    assertTrue(table.getDescriptor().getColumnFamily(F).isMobEnabled());
    Regions regions = new Regions(hbase.admin, table.getName());
    // The limit counts the cell's key, and four bytes for its length.
    int largest = CELL_LIMIT_BYTES - Integer.BYTES - new KeyValue(toBytes(0), F, Q, new byte[0]).getLength();
    List<Integer> sizes = List.of(0, MOB_THRESHOLD_BYTES, MOB_THRESHOLD_BYTES + 1, 1 << 20, largest);
    for (int size : sizes) {
      table.put(new Put(toBytes(size)).addColumn(F, Q, value(size)));
    }
    table.put(new Put(toBytes("deleted")).addColumn(F, Q, value(1 << 20)));
    regions.flush();
    table.delete(new Delete(toBytes("deleted")));
    checkValues(table, sizes);
    regions.flush();
    regions.majorCompact();
    checkValues(table, sizes);

    try (Fixture unchecked = new Fixture(hbase.server, "hbase.client.keyvalue.maxsize=0")) {
      Put tooLarge = new Put(toBytes(0)).addColumn(F, Q, value(largest + 1));
      IOException refusal =
          assertThrows(DoNotRetryIOException.class, () -> unchecked.connection.getTable(table.getName()).put(tooLarge));
      assertTrue(refusal.getMessage().contains("exceeds limit"), refusal.getMessage());
    }
  }

  @OnEveryStorage
  void aFamilyThatAsksForLzoOrBzip2KeepsTheSettingAndWorks(Kind kind) throws IOException {
    try (Fixture hbase = new Fixture(Server.shared(kind))) {
      for (Algorithm codec : List.of(Algorithm.LZO, Algorithm.BZIP2)) {
        Table table = hbase.create(schema("f")
            .modifyColumnFamily(ColumnFamilyDescriptorBuilder.newBuilder(F).setCompressionType(codec).build()));
        Regions regions = new Regions(hbase.admin, table.getName());
        for (String row : List.of("a", "b")) {
          table.put(put(row, "f:q=" + row));
          regions.flush();
        }
        regions.majorCompact();
        assertEquals(List.of("a f:q=a", "b f:q=b"), scan(table, new Scan()));
        assertEquals(codec, table.getDescriptor().getColumnFamily(F).getCompressionType());
      }
    }
  }

  private static void checkValues(Table table, List<Integer> sizes) throws IOException {
    List<Result> rows = Cells.results(table, new Scan());
    assertEquals(sizes, rows.stream().map(row -> Bytes.toInt(row.getRow())).toList());
    for (Result row : rows) {
      byte[] expected = value(Bytes.toInt(row.getRow()));
      assertArrayEquals(expected, row.value());
      assertArrayEquals(expected, table.get(new Get(row.getRow())).value());
    }
  }

  private static byte[] value(int size) {
    byte[] value = new byte[size];
    new SplittableRandom(size).nextBytes(value);
    return value;
  }
}
