package grampus.compat;

import static grampus.compat.Cells.F;
import static grampus.compat.Cells.Q;
import static grampus.compat.Fixture.schema;
import static org.apache.hadoop.hbase.util.Bytes.toBytes;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import grampus.harness.FaultyNetwork;
import grampus.harness.Server;
import grampus.harness.Server.Kind;
import grampus.harness.Workers;
import java.io.IOException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.util.Bytes;

/** A client that gets no reply sends its increment again, with the same nonce. It must count once. */
class RetryTest {
  private static final String PATIENT = "hbase.client.retries.number=200";
  private static final byte[] ROW = toBytes("counter");

  @OnEveryKind
  void incrementsThroughDroppedConnectionsEndOnTheExactTotal(Kind kind) throws Exception {
    try (Server server = Server.of(kind); FaultyNetwork network = FaultyNetwork.before(server);
        Fixture hbase = new Fixture(server.start(), PATIENT)) {
      Table table = hbase.create(schema("f"));
      AtomicLong acknowledged = new AtomicLong();
      try (Workers workers = new Workers()) {
        for (int i = 0; i < 64; i++) {
          Table own = hbase.connection.getTable(table.getName());
          workers.repeat(() -> {
            own.incrementColumnValue(ROW, F, Q, 1);
            acknowledged.incrementAndGet();
          });
        }
        for (int drops = 0; drops < 20; drops++) {
          long due = acknowledged.get() + 200;
          workers.await(() -> acknowledged.get() >= due);
          network.dropConnections();
        }
      }
      assertEquals(acknowledged.get(), count(table));
    }
  }

  @OnEveryKind
  void aRetriedIncrementReturnsItsFirstValue(Kind kind) throws Exception {
    retryAfter(kind, (hbase, table) -> assertEquals(111, count(table)));
  }

  @OnEveryStorage
  void aRetriedIncrementCountsOnceAfterAKill(Kind kind) throws Exception {
    retryAfter(kind, (hbase, table) -> restart(hbase.server));
  }

  @OnEveryStorage
  void aRetriedIncrementCountsOnceAfterAFlushAndAKill(Kind kind) throws Exception {
    retryAfter(kind, (hbase, table) -> {
      hbase.admin.flush(table.getName());
      restart(hbase.server);
    });
  }

  private interface Interlude {
    void run(Fixture hbase, Table table) throws IOException;
  }

  /** Adds 1, then 10 with the reply lost, then 100 from another client, before the second is sent again. */
  private static void retryAfter(Kind kind, Interlude interlude) throws Exception {
    try (Server server = Server.of(kind); FaultyNetwork network = FaultyNetwork.before(server);
        Fixture unlucky = new Fixture(server.start(), PATIENT)) {
      // With one version, HBase would no longer have the first value to return.
      Table table = unlucky.create(
          schema("g").setColumnFamily(ColumnFamilyDescriptorBuilder.newBuilder(F).setMaxVersions(2).build()));
      assertEquals(1, table.incrementColumnValue(ROW, F, Q, 1));
      network.loseReplies();
      FutureTask<Long> retried = new FutureTask<>(() -> table.incrementColumnValue(ROW, F, Q, 10));
      new Thread(retried).start();

      try (Fixture other = new Fixture(server, PATIENT)) {
        Table same = other.connection.getTable(table.getName());
        while (count(same) == 1) {
          Thread.sleep(1);
        }
        assertEquals(111, same.incrementColumnValue(ROW, F, Q, 100));
        assertFalse(retried.isDone());
        interlude.run(other, same);
        network.dropConnections();

        assertEquals(11, retried.get());
        assertEquals(111, count(same));
      }
    }
  }

  private static void restart(Server server) throws IOException {
    server.kill();
    server.start();
  }

  private static long count(Table table) throws IOException {
    return Bytes.toLong(table.get(new Get(ROW)).value());
  }
}
