package grampus.compat;

import static grampus.compat.Cells.put;
import static grampus.compat.Cells.scan;
import static grampus.compat.Fixture.schema;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import grampus.harness.Folders;
import grampus.harness.Regions;
import grampus.harness.Server;
import grampus.harness.Server.Kind;
import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.Stream;
import org.apache.hadoop.hbase.NamespaceDescriptor;
import org.apache.hadoop.hbase.NotServingRegionException;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Durability;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hbase.thirdparty.com.google.common.base.Throwables;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

/** What a new process finds on the storage of one that was killed, stopped or replaced. */
class RestartTest {
  static final int KILL_ROUNDS = Integer.getInteger("grampus.kill.rounds", 5);
  private static final List<String> SPLIT_ROWS = List.of("0-5", "1", "1-5", "2", "2-5", "3", "3-5", "shared");

  @OnEveryStorage
  void killsLoseNoAcknowledgedWriteAndTearNoRow(Kind kind) throws Exception {
    Ledger ledger = new Ledger();
    Random random = new Random(KILL_ROUNDS);
    try (Server server = Server.of(kind).start()) {
      TableName name;
      try (Fixture hbase = new Fixture(server)) {
        name = hbase.create(schema(Ledger.FAMILIES), "2").getName();
      }
      for (int round = 0; round < KILL_ROUNDS; round++) {
        writeUntilKilled(server, name, ledger, 50 + random.nextInt(500));
        try (Fixture hbase = new Fixture(server.start())) {
          ledger.checkScan(hbase.connection.getTable(name), new Scan());
        }
      }
    }
  }

  @OnEveryStorage
  void aKillLeavesTheStateBeforeOrAfterAnOperationAndLeaksNoFile(Kind kind) throws Exception {
    SchemaStream stream = new SchemaStream(KILL_ROUNDS);
    Random random = new Random(KILL_ROUNDS);
    // On a bucket each restart waits for the dead server's lease.
    int rounds = kind == Kind.BUCKET ? KILL_ROUNDS : 4 * KILL_ROUNDS;
    try (Server server = Server.of(kind).start()) {
      for (int round = 1; round <= rounds; round++) {
        try (Doomed doomed = new Doomed(server)) {
          // Connects first, so that the time goes to operations.
          doomed.hbase.admin.listTableNames();
          long due = System.nanoTime() + random.nextLong(Duration.ofMillis(300).toNanos());
          int kinds = round == rounds ? SchemaStream.Operation.values().length : 0;
          doomed.repeat(() -> stream.step(doomed.hbase.admin));
          doomed.killWhen(() -> System.nanoTime() >= due && stream.done.size() >= kinds);
        }
        try (Fixture hbase = new Fixture(server.start())) {
          Schemas found = Schemas.read(hbase);
          assertTrue(found.equals(stream.before) || found.equals(stream.after), () -> "killed in " + stream.inFlight
              + "\nbefore: " + stream.before + "\nafter:  " + stream.after + "\nfound:  " + found);
          stream.resume(found);
        }
      }
      dropEverything(server, stream.before);
      Instant deadline = Instant.now().plus(Duration.ofMinutes(2));
      while (!Folders.files(server.tableFiles()).isEmpty() && Instant.now().isBefore(deadline)) {
        Thread.sleep(20);
      }
      assertEquals(Map.of(), Folders.files(server.tableFiles()));
    }
  }

  @OnEveryStorage
  void schemaChangesOutliveAKill(Kind kind) throws IOException {
    TableName disabled = TableName.valueOf("space:disabled");
    TableName truncated = TableName.valueOf("space:truncated");
    TableName recreated = TableName.valueOf("space:recreated");
    try (Server server = Server.of(kind).start(); Fixture hbase = new Fixture(server)) {
      hbase.admin.createNamespace(NamespaceDescriptor.create("space").build());
      for (TableName name : List.of(disabled, truncated, recreated)) {
        hbase.create(schema(name, "f")).put(put("old", "f:q=v"));
        hbase.admin.disableTable(name);
      }
      hbase.admin.truncateTable(truncated, true);
      hbase.admin.deleteTable(recreated);
      hbase.create(schema(recreated, "f")).put(put("new", "f:q=v"));
      server.kill();
      server.start();

      assertEquals(hbase.connection.getClusterId(), hbase.admin.getClusterMetrics().getClusterId());
      assertTrue(hbase.admin.isTableDisabled(disabled));
      hbase.admin.enableTable(disabled);
      assertEquals(List.of("old f:q=v"), scan(hbase.connection.getTable(disabled), new Scan()));
      assertEquals(List.of(), scan(hbase.connection.getTable(truncated), new Scan()));
      assertEquals(List.of("new f:q=v"), scan(hbase.connection.getTable(recreated), new Scan()));
    }
  }

  @OnEveryStorage
  void aCleanStopKeepsEvenWritesThatSkippedTheWal(Kind kind) throws IOException {
    try (Server server = Server.of(kind).start(); Fixture hbase = new Fixture(server)) {
      Table table = hbase.create(schema("f"));
      for (Durability durability : Durability.values()) {
        table.put(put(durability.name(), "f:q=v").setDurability(durability));
      }
      assertEquals(0, server.stop(), server.log());
      server.start();
      assertEquals(Stream.of(Durability.values()).map(durability -> durability + " f:q=v").sorted().toList(),
          scan(table, new Scan()));
    }
  }

  @Test
  void aSecondServerOnALiveBucketTakesOverAndTheFirstExits() throws IOException {
    try (Server first = Server.bucket().start(); Server second = Server.bucket().data(first.data());
        Fixture before = new Fixture(first)) {
      Table table = before.create(schema("f"));
      table.put(put("a", "f:q=first"));
      second.start();
      assertNotEquals(0, first.awaitExit());
      assertTrue(first.log().contains("taken over"), first.log());

      try (Fixture after = new Fixture(second)) {
        Table same = after.connection.getTable(table.getName());
        same.put(put("b", "f:q=second"));
        assertEquals(List.of("a f:q=first", "b f:q=second"), scan(same, new Scan()));
      }
    }
  }

  private static void writeUntilKilled(Server server, TableName name, Ledger ledger, int writes) throws Exception {
    try (Doomed doomed = new Doomed(server)) {
      for (int i = 0; i < 4; i++) {
        String prefix = i + "-";
        Table table = doomed.hbase.connection.getTable(name);
        doomed.repeat(mayMissItsRegion(() -> {
          ledger.put(table, prefix + ledger.acknowledged());
          ledger.put(table, prefix + "overwritten");
          ledger.increment(table, "shared");
        }));
      }
      Churn churn = new Churn(new Regions(doomed.hbase.admin, name), SPLIT_ROWS);
      doomed.repeat(churn::flushAndCompact);
      doomed.repeat(churn::splitOrMerge);
      doomed.await(() -> churn.hasDoneEach(1));
      long due = ledger.acknowledged() + writes;
      doomed.killWhen(() -> ledger.acknowledged() >= due);
    }
  }

  /** A client without retries is shown each split and merge. */
  private static Executable mayMissItsRegion(Executable step) {
    return () -> {
      try {
        step.execute();
      } catch (IOException e) {
        if (Throwables.getCausalChain(e).stream().noneMatch(NotServingRegionException.class::isInstance)) {
          throw e;
        }
      }
    };
  }

  private static void dropEverything(Server server, Schemas schemas) throws IOException {
    try (Fixture hbase = new Fixture(server)) {
      for (String table : schemas.tables().keySet()) {
        if (!schemas.disabled().contains(table)) {
          hbase.admin.disableTable(TableName.valueOf(table));
        }
        hbase.admin.deleteTable(TableName.valueOf(table));
      }
      for (String snapshot : schemas.snapshots().keySet()) {
        hbase.admin.deleteSnapshot(snapshot);
      }
    }
  }
}
