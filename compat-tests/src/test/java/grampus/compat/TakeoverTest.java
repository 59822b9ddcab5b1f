package grampus.compat;

import static grampus.compat.Fixture.schema;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import grampus.harness.Regions;
import grampus.harness.Server;
import grampus.harness.Workers;
import java.io.IOException;
import java.util.List;
import java.util.concurrent.FutureTask;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

/** Two servers on one bucket. Each has its own clients, and one ledger judges what they all see. */
class TakeoverTest {
  private static final TableName TABLE = TableName.valueOf("contested");
  /** Written once on the first server, and from then on only on the second. */
  private static final String MOVED = "moved";
  private static final int WRITES = 100;

  private final Ledger ledger = new Ledger();
  private volatile boolean firstMayFail;

  @Test
  void aTakeoverUnderWritersLosesNoWriteAndServesNoStaleRead() throws Exception {
    try (Server first = Server.bucket().start(); Server second = Server.bucket().data(first.data())) {
      try (Fixture before = Fixture.withoutRetries(first); Workers workers = new Workers()) {
        keepBusy(before, workers);
        firstMayFail = true;
        try (Fixture after = new Fixture(second.start())) {
          writeAndCompact(after);
          assertFenced(first, second);
        }
      }
      checkBeforeAndAfterARestart(second);
    }
  }

  @Test
  void aServerThawedAfterATakeoverLosesNoWriteAndServesNoStaleRead() throws Exception {
    try (Server first = Server.bucket().start(); Server second = Server.bucket().data(first.data())) {
      try (Fixture before = Fixture.withoutRetries(first); Workers workers = new Workers()) {
        keepBusy(before, workers);
        firstMayFail = true;
        first.freeze();
        try (Fixture after = new Fixture(second.start())) {
          writeAndCompact(after);
          Table stale = before.connection.getTable(TABLE);
          FutureTask<Void> get = sendToBeRefused(() -> ledger.checkGet(stale, MOVED));
          FutureTask<Void> put = sendToBeRefused(() -> ledger.put(stale, "late"));
          writeAndCompact(after);

          first.thaw();
          get.get();
          put.get();
          assertFenced(first, second);
          assertEquals("", Cells.read(after.connection.getTable(TABLE), "late"));
        }
      }
      checkBeforeAndAfterARestart(second);
    }
  }

  /** Returns once the first server has both files and unflushed writes. */
  private void keepBusy(Fixture hbase, Workers workers) throws Exception {
    try (Fixture patient = new Fixture(hbase.server)) {
      ledger.put(patient.create(schema(TABLE, Ledger.FAMILIES), "2"), MOVED);
    }
    for (int i = 0; i < 4; i++) {
      String prefix = i + "-";
      Table table = hbase.connection.getTable(TABLE);
      workers.repeat(onFirst(() -> {
        ledger.put(table, prefix + ledger.acknowledged());
        ledger.put(table, prefix + "overwritten");
        ledger.increment(table, "shared");
      }));
    }
    Table table = hbase.connection.getTable(TABLE);
    workers.repeat(onFirst(() -> {
      ledger.checkGet(table, MOVED);
      Thread.sleep(1);
    }));
    workers.await(() -> ledger.acknowledged() >= WRITES);
    new Regions(hbase.admin, TABLE).flush();
    long due = ledger.acknowledged() + WRITES;
    workers.await(() -> ledger.acknowledged() >= due);
  }

  private Workers.Step onFirst(Executable step) {
    return () -> {
      try {
        step.execute();
      } catch (IOException e) {
        if (!firstMayFail) {
          throw e;
        }
        Thread.sleep(10);
      }
    };
  }

  /** The compaction retires every file that the first server knows of. */
  private void writeAndCompact(Fixture hbase) throws IOException {
    Table table = hbase.connection.getTable(TABLE);
    ledger.put(table, MOVED);
    ledger.checkScan(table, new Scan());
    ledger.increment(table, "shared");
    Regions regions = new Regions(hbase.admin, TABLE);
    regions.flush();
    regions.majorCompact();
    ledger.put(table, MOVED);
  }

  /** Returns once the call waits for its reply. The task fails unless the call does. */
  private static FutureTask<Void> sendToBeRefused(Executable call) throws InterruptedException {
    FutureTask<Void> task = new FutureTask<>(() -> assertThrows(IOException.class, call), null);
    Thread thread = new Thread(task);
    thread.start();
    while (thread.getState() == Thread.State.RUNNABLE) {
      Thread.sleep(1);
    }
    return task;
  }

  private static void assertFenced(Server first, Server successor) throws IOException {
    assertEquals(1, first.awaitExit(), first.log());
    List<String> lines = first.log().lines().toList();
    String last = lines.get(lines.size() - 1);
    assertTrue(last.contains("has taken over") && last.matches(".*\\w:" + successor.rpcPort() + "\\b.*"), first.log());
  }

  /** A new process has no cache that could hide what the first server did to the bucket. */
  private void checkBeforeAndAfterARestart(Server server) throws IOException {
    check(server);
    assertEquals(0, server.stop(), server.log());
    check(server.start());
  }

  private void check(Server server) throws IOException {
    try (Fixture hbase = new Fixture(server)) {
      ledger.checkScan(hbase.connection.getTable(TABLE), new Scan());
    }
  }
}
