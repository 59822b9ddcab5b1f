package grampus.compat;

import static grampus.compat.Cells.F;
import static grampus.compat.Cells.Q;
import static grampus.compat.Cells.put;
import static grampus.compat.Cells.read;
import static grampus.compat.Cells.scan;
import static grampus.compat.Fixture.schema;
import static org.apache.hadoop.hbase.util.Bytes.toBytes;
import static org.junit.jupiter.api.Assertions.assertAll;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.google.protobuf.ServiceException;
import grampus.harness.Server;
import grampus.harness.Server.Kind;
import java.io.IOException;
import java.util.List;
import java.util.stream.Stream;
import org.apache.hadoop.hbase.CompareOperator;
import org.apache.hadoop.hbase.DoNotRetryIOException;
import org.apache.hadoop.hbase.client.Append;
import org.apache.hadoop.hbase.client.CheckAndMutate;
import org.apache.hadoop.hbase.client.Delete;
import org.apache.hadoop.hbase.client.Durability;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.RetriesExhaustedWithDetailsException;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.protobuf.ProtobufUtil;
import org.apache.hadoop.hbase.protobuf.generated.ClientProtos.MutationProto.MutationType;
import org.apache.hadoop.hbase.protobuf.generated.MultiRowMutationProtos.MultiRowMutationService;
import org.apache.hadoop.hbase.protobuf.generated.MultiRowMutationProtos.MutateRowsRequest;
import org.apache.hadoop.hbase.regionserver.NoSuchColumnFamilyException;
import org.junit.jupiter.api.function.Executable;

/** Durabilities, read-only tables, failures inside a batch, and the MultiRowMutation endpoint. */
class WriteTest {
  @OnEveryServer
  void everyDurabilityIsReadBackAndOutlivesClosingTheRegion(Fixture hbase) throws IOException {
    Table table = hbase.create(schema("f").setDurability(Durability.ASYNC_WAL));
    for (Durability durability : Durability.values()) {
      table.put(put(durability.name(), "f:a=1").setDurability(durability));
      table.append(new Append(toBytes(durability.name())).addColumn(F, Q, toBytes("2")).setDurability(durability));
      assertEquals("f:a=1 f:q=2", read(table, durability.name()));
    }
    hbase.admin.disableTable(table.getName());
    hbase.admin.enableTable(table.getName());
    assertEquals(Stream.of(Durability.values()).map(durability -> durability + " f:a=1 f:q=2").sorted().toList(),
        scan(table, new Scan()));
  }

  @OnEveryServer
  void readOnlyTablesRefuseEveryWrite(Fixture hbase) throws IOException {
    Table table = hbase.create(schema("f").setReadOnly(true));
    byte[] row = toBytes("r");
    assertAll(Stream.<Executable>of(() -> table.put(put("r", "f:q=v")), () -> table.delete(new Delete(row)),
        () -> table.incrementColumnValue(row, F, Q, 1), () -> table.append(new Append(row).addColumn(F, Q, Q)),
        () -> table.checkAndMutate(CheckAndMutate.newBuilder(row).ifNotExists(F, Q).build(put("r", "f:q=v"))))
        .map(write -> () -> assertThrows(DoNotRetryIOException.class, write)));
    assertThrows(RetriesExhaustedWithDetailsException.class, () -> table.put(List.of(put("r", "f:q=v"))));
    assertEquals("", read(table, "r"));
  }

  @OnEveryServer
  void anUnknownFamilyFailsOnlyItsOwnActionOfABatch(Fixture hbase) throws IOException {
    Table table = hbase.create(schema("f"));
    RetriesExhaustedWithDetailsException failure = assertThrows(RetriesExhaustedWithDetailsException.class,
        () -> table.put(List.of(put("a", "f:q=1"), put("b", "f:q=2 x:q=2"), put("c", "f:q=3"))));

    assertEquals(List.of(NoSuchColumnFamilyException.class),
        failure.getCauses().stream().map(Throwable::getClass).toList());
    assertEquals(List.of("a f:q=1", "c f:q=3"), scan(table, new Scan()));
  }

  @OnEveryServer
  void multiRowMutationChangesAllRowsOrNone(Fixture hbase) throws Exception {
    Table table = hbase.create(
        schema("f").setCoprocessor("org.apache.hadoop.hbase.coprocessor.MultiRowMutationEndpoint"), "m");
    assertTrue(mutateRows(table, null, put("a", "f:q=1"), put("b", "f:q=1")));
    assertFalse(mutateRows(table, "0", put("a", "f:q=lost"), put("b", "f:q=lost")));
    assertTrue(mutateRows(table, "1", put("a", "f:q=2"), put("c", "f:q=2")));
    assertThrows(ServiceException.class, () -> mutateRows(table, null, put("a", "f:q=lost"), put("z", "f:q=lost")));
    assertThrows(ServiceException.class, () -> mutateRows(table, null, put("a", "f:q=lost"), put("b", "x:q=lost")));

    assertEquals(List.of("a f:q=2", "b f:q=1", "c f:q=2"), scan(table, new Scan()));
  }

  /** Clusters often load it for all tables in hbase-site.xml, so their descriptors do not name it. */
  @OnEveryStorage
  void multiRowMutationIsBuiltIn(Kind kind) throws Exception {
    try (Fixture hbase = new Fixture(Server.shared(kind))) {
      assertTrue(mutateRows(hbase.create(schema("f")), null, put("a", "f:q=1")));
    }
  }

  /** Applies the puts in the region of row "a", if that row holds {@code expected} or none is given. */
  private static boolean mutateRows(Table table, String expected, Put... puts) throws IOException, ServiceException {
    MutateRowsRequest.Builder request = MutateRowsRequest.newBuilder();
    for (Put put : puts) {
      request.addMutationRequest(ProtobufUtil.toMutation(MutationType.PUT, put));
    }
    byte[] row = toBytes("a");
    if (expected != null) {
      request.addCondition(ProtobufUtil.toCondition(row, F, Q, CompareOperator.EQUAL, toBytes(expected), null));
    }
    return MultiRowMutationService.newBlockingStub(table.coprocessorService(row)).mutateRows(null, request.build())
        .getProcessed();
  }
}
