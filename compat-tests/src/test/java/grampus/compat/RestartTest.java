package grampus.compat;

import static grampus.compat.Cells.put;
import static grampus.compat.Cells.scan;
import static grampus.compat.Fixture.schema;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import grampus.harness.Server;
import grampus.harness.Server.Kind;
import java.io.IOException;
import java.util.List;
import java.util.Random;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.Stream;
import org.apache.hadoop.hbase.NamespaceDescriptor;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Durability;
import org.apache.hadoop.hbase.client.RegionInfo;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

/** What a new process finds on the storage of one that was killed, stopped or replaced. */
class RestartTest {
  private static final int KILL_ROUNDS = Integer.getInteger("grampus.kill.rounds", 5);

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
    AtomicBoolean killed = new AtomicBoolean();
    // A write that was retried into the next process could hide its own loss. ZooKeeper's client is slow to give up.
    String[] noRetries = {"hbase.client.retries.number=0",
        "hbase.client.registry.impl=org.apache.hadoop.hbase.client.RpcConnectionRegistry",
        "hbase.client.bootstrap.servers=127.0.0.1:" + server.rpcPort()};
    try (Fixture hbase = new Fixture(server, noRetries); Workers workers = new Workers()) {
      long due = ledger.acknowledged() + writes;
      for (int i = 0; i < 4; i++) {
        String prefix = i + "-";
        Table table = hbase.connection.getTable(name);
        workers.repeat(mayFailWhen(killed, () -> {
          ledger.put(table, prefix + ledger.acknowledged());
          ledger.put(table, prefix + "overwritten");
          ledger.increment(table, "shared");
        }));
      }
      for (RegionInfo region : hbase.admin.getRegions(name)) {
        workers.repeat(mayFailWhen(killed, () -> {
          hbase.admin.flushRegion(region.getRegionName());
          Thread.sleep(ThreadLocalRandom.current().nextInt(100));
        }));
      }
      workers.await(() -> ledger.acknowledged() >= due);
      killed.set(true);
      server.kill();
    }
  }

  private static Executable mayFailWhen(AtomicBoolean killed, Executable step) {
    return () -> {
      try {
        step.execute();
      } catch (IOException e) {
        if (!killed.get()) {
          throw e;
        }
      }
    };
  }
}
