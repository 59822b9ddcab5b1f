package grampus.compat;

import static grampus.compat.Cells.F;
import static grampus.compat.Cells.G;
import static grampus.compat.Cells.Q;
import static grampus.compat.Cells.get;
import static grampus.compat.Cells.put;
import static grampus.compat.Cells.read;
import static grampus.compat.Cells.results;
import static grampus.compat.Cells.scan;
import static grampus.compat.Cells.text;
import static grampus.compat.Fixture.schema;
import static org.apache.hadoop.hbase.util.Bytes.toBytes;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.stream.Stream;
import org.apache.hadoop.hbase.CompareOperator;
import org.apache.hadoop.hbase.DoNotRetryIOException;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Append;
import org.apache.hadoop.hbase.client.AsyncConnection;
import org.apache.hadoop.hbase.client.CheckAndMutate;
import org.apache.hadoop.hbase.client.CheckAndMutateResult;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptor;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.Delete;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.Increment;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.Row;
import org.apache.hadoop.hbase.client.RowMutations;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.filter.FilterList;
import org.apache.hadoop.hbase.filter.FirstKeyOnlyFilter;
import org.apache.hadoop.hbase.filter.PrefixFilter;
import org.apache.hadoop.hbase.regionserver.NoSuchColumnFamilyException;
import org.apache.hadoop.hbase.util.Bytes;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** One tour of the data API for each way in which the client can put it on the wire. */
class DataApiTest {
  private static final String CODEC = "hbase.client.rpc.codec=org.apache.hadoop.hbase.codec.";
  private static final String COMPRESSOR = "hbase.client.rpc.compressor=org.apache.hadoop.io.compress.";

  enum Wire {
    CELL_BLOCKS,
    NO_CELL_BLOCKS("hbase.client.rpc.codec=", "hbase.client.default.rpc.codec="),
    TAGS(CODEC + "KeyValueCodecWithTags"),
    GZIP(COMPRESSOR + "GzipCodec"),
    DEFLATE(COMPRESSOR + "DefaultCodec"),
    SNAPPY(COMPRESSOR + "SnappyCodec");

    final String[] settings;

    Wire(String... settings) {
      this.settings = settings;
    }
  }

  static Stream<Arguments> clients() throws IOException {
    return Fixture.shared().stream().flatMap(hbase -> Stream.of(Wire.values()).map(wire -> Arguments.of(hbase, wire)));
  }

  @Tag(OnEveryServer.TAG)
  @ParameterizedTest(autoCloseArguments = false)
  @MethodSource("clients")
  void blockingClient(Fixture hbase, Wire wire) throws Exception {
    try (Fixture client = new Fixture(hbase.server, wire.settings)) {
      Table table = client.connection.getTable(createTable(hbase));
      singleCalls(table);
      batches(table);
    }
  }

  @Tag(OnEveryServer.TAG)
  @ParameterizedTest(autoCloseArguments = false)
  @MethodSource("clients")
  void asyncClient(Fixture hbase, Wire wire) throws Exception {
    try (AsyncConnection client = ConnectionFactory.createAsyncConnection(hbase.configuration(wire.settings)).join()) {
      Table table = Awaited.table(client.getTable(createTable(hbase)));
      singleCalls(table);
      // Without a codec the async client cannot send a batch to any server: CellScannerButNoCodecException.
      if (wire != Wire.NO_CELL_BLOCKS) {
        batches(table);
      }
    }
  }

  @OnEveryServer
  void tagsReachOnlyClientsWhoseCodecCarriesThem(Fixture hbase) throws IOException {
    Table plain = hbase.create(schema("f"));
    try (Fixture client = new Fixture(hbase.server, Wire.TAGS.settings)) {
      Table table = client.connection.getTable(plain.getName());
      byte[] row = toBytes("r");
      // Only a batch sends its cells in a cell block.
      table.put(List.of(new Put(row).add(Cells.tagged(row, F, Q, 1, toBytes("v"), "label"))));
      for (int pass = 0; pass < 2; pass++) {
        assertEquals(List.of("label"), Cells.tags(table.get(get("r")).rawCells()[0]));
        assertEquals(List.of("label"), Cells.tags(results(table, new Scan()).get(0).rawCells()[0]));
        assertEquals(List.of(), Cells.tags(plain.get(get("r")).rawCells()[0]));
        hbase.admin.flush(table.getName());
      }
    }
  }

  private static TableName createTable(Fixture hbase) throws IOException {
    ColumnFamilyDescriptor versioned = ColumnFamilyDescriptorBuilder.newBuilder(F).setMaxVersions(3).build();
    return hbase.create(schema("g").setColumnFamily(versioned), "m").getName();
  }

  private static void singleCalls(Table table) throws IOException {
    scans(table);
    versionsAndDeletes(table);
    counters(table);
    conditions(table);
  }

  private static void scans(Table table) throws IOException {
    for (String row : List.of("a", "b", "m", "n")) {
      table.put(put(row, "f:x=1 g:y=" + row));
    }
    assertEquals(List.of("a f:x=1 g:y=a", "b f:x=1 g:y=b", "m f:x=1 g:y=m", "n f:x=1 g:y=n"),
        scan(table, new Scan().setCaching(1)));
    assertEquals(List.of("m g:y=m", "b g:y=b"),
        scan(table, new Scan().setReversed(true).withStartRow(toBytes("n"), false).addFamily(G).setLimit(2)));
    assertEquals(List.of("b f:x=1", "b g:y=b", "m f:x=1", "m g:y=m"),
        scan(table, new Scan().withStartRow(toBytes("b")).withStopRow(toBytes("m"), true).setBatch(1)));
    assertEquals(List.of("n f:x=1"),
        scan(table, new Scan().setFilter(new FilterList(new PrefixFilter(toBytes("n")), new FirstKeyOnlyFilter()))));
  }

  private static void versionsAndDeletes(Table table) throws IOException {
    byte[] row = toBytes("versions");
    table.put(put("versions", "f:q@1=a f:q@2=b f:q@3=c f:r@1=d f:s@5=e g:q@1=f"));
    assertEquals("f:q=c f:r=d f:s=e g:q=f", read(table, "versions"));
    assertEquals("f:q=b f:q=a", text(table.get(new Get(row).addColumn(F, Q).readAllVersions().setTimeRange(0, 3))));
    table.delete(new Delete(row).addColumn(F, Q));
    assertEquals("f:q=b f:r=d f:s=e g:q=f", read(table, "versions"));
    table.delete(new Delete(row).addColumns(F, Q).addFamilyVersion(F, 5));
    assertEquals("f:r=d g:q=f", read(table, "versions"));
    table.delete(new Delete(row).addFamily(G));
    assertEquals("f:r=d", read(table, "versions"));
    assertTrue(table.exists(new Get(row)));
    table.delete(new Delete(row));
    assertFalse(table.exists(new Get(row)));
    assertThrows(NoSuchColumnFamilyException.class, () -> table.get(new Get(row).addFamily(Q)));
  }

  private static void counters(Table table) throws IOException {
    byte[] row = toBytes("counters");
    assertEquals(5, Bytes.toLong(table.increment(new Increment(row).addColumn(F, Q, 5)).value()));
    assertEquals(-2, Bytes.toLong(table.increment(new Increment(row).addColumn(F, Q, -7)).value()));
    assertEquals("g:q=ab", text(table.append(new Append(row).addColumn(G, Q, toBytes("ab")))));
    assertEquals("g:q=abc", text(table.append(new Append(row).addColumn(G, Q, toBytes("c")))));
    assertThrows(DoNotRetryIOException.class, () -> table.increment(new Increment(row).addColumn(G, Q, 1)));
  }

  private static void conditions(Table table) throws IOException {
    byte[] row = toBytes("conditions");
    CheckAndMutate claim = CheckAndMutate.newBuilder(row).ifNotExists(F, Q).build(put("conditions", "f:q@1=5"));
    assertTrue(table.checkAndMutate(claim).isSuccess());
    assertFalse(table.checkAndMutate(claim).isSuccess());

    RowMutations swap = RowMutations.of(List.of(new Delete(row).addFamily(F), put("conditions", "g:a=1"),
        new Append(row).addColumn(G, Q, toBytes("x"))));
    CheckAndMutateResult swapped = table.checkAndMutate(
        CheckAndMutate.newBuilder(row).ifMatches(F, Q, CompareOperator.LESS, toBytes("3")).build(swap));
    assertEquals("g:q=x", text(swapped.getResult()));
    assertEquals("g:q=xx", text(table.mutateRow(swap)));
    assertEquals("g:a=1 g:q=xx", read(table, "conditions"));
  }

  private static void batches(Table table) throws Exception {
    List<Row> actions = List.of(put("batch", "f:q=1"), get("n"), new Append(toBytes("z")).addColumn(F, Q, Q),
        new Delete(toBytes("b")), get("missing"), get("a"));
    Object[] results = new Object[actions.size()];
    table.batch(actions, results);
    assertEquals(List.of("", "f:x=1 g:y=n", "f:q=q", "", "", "f:x=1 g:y=a"),
        Stream.of(results).map(result -> text((Result) result)).toList());
    assertEquals("f:q=1", read(table, "batch"));
    assertEquals("", read(table, "b"));

    // Longer than one buffer of any compressor, and half of it incompressible.
    byte[] noise = new byte[300_000];
    new Random(1).nextBytes(noise);
    byte[] value = Arrays.copyOf(noise, 2 * noise.length);
    table.batch(List.of(new Put(toBytes("large")).addColumn(F, Q, value)), new Object[1]);
    assertArrayEquals(value, table.get(get("large")).value());
  }
}
