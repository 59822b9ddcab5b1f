package grampus.compat;

import static grampus.compat.Fixture.schema;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import grampus.harness.Regions;
import grampus.harness.Server;
import grampus.harness.Server.Kind;
import java.io.IOException;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** {@code --wal} puts the WAL elsewhere, and no start does without one that may hold writes. */
class SeparateWalTest {
  private static final TableName TABLE = TableName.valueOf("logged");

  private final Ledger ledger = new Ledger();

  @ParameterizedTest
  @CsvSource({"BUCKET, DIRECTORY", "BUCKET, BUCKET", "DIRECTORY, DIRECTORY"})
  void theWalIsNeededUntilACleanStop(Kind dataOn, Kind walOn) throws IOException {
    try (Server with = Server.of(dataOn); Server without = Server.of(dataOn).data(with.data())) {
      String wal = walOn == Kind.BUCKET ? with.data() + "-wal" : with.scratch("elsewhere").toString();
      try (Fixture hbase = new Fixture(with.arguments("--wal", wal).start())) {
        assertEquals(dataOn != walOn, with.log().contains("local WAL"), with.log());
        Table table = hbase.create(schema(TABLE, Ledger.FAMILIES), "5");
        write(table, "flushed");
        new Regions(hbase.admin, TABLE).flush();
        // A directory's lock would refuse the second server first.
        if (dataOn == Kind.BUCKET) {
          assertRefused(without, wal);
        }
        write(table, "unflushed");
      }
      with.kill();
      assertRefused(without, wal);

      checkWriteAndStop(with, "recovered");
      checkWriteAndStop(without, "alone");
    }
  }

  private static void assertRefused(Server server, String wal) throws IOException {
    assertEquals(1, server.launch().awaitExit(), server.log());
    assertTrue(server.log().contains("--wal") && server.log().contains(wal), server.log());
  }

  private void checkWriteAndStop(Server server, String suffix) throws IOException {
    try (Fixture hbase = new Fixture(server.start())) {
      Table table = hbase.connection.getTable(TABLE);
      ledger.checkScan(table, new Scan());
      write(table, suffix);
    }
    assertEquals(0, server.stop(), server.log());
  }

  private void write(Table table, String suffix) throws IOException {
    for (int i = 0; i < 10; i++) {
      ledger.put(table, i + "-" + suffix);
      ledger.increment(table, "shared");
    }
  }
}
