package grampus.compat;

import static grampus.compat.Fixture.schema;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import grampus.harness.BucketProxy;
import grampus.harness.BucketProxy.Fate;
import grampus.harness.BucketRequest;
import grampus.harness.BucketRequest.Kind;
import grampus.harness.Regions;
import grampus.harness.Rows;
import grampus.harness.Server;
import grampus.harness.Workers;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.IntStream;
import org.apache.hadoop.hbase.DoNotRetryIOException;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.util.Bytes;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** A bucket that throttles, loses replies, stalls or breaks its promises. */
class BucketFaultsTest {
  private static final TableName TABLE = TableName.valueOf("faulty");
  private static final String PATIENT = "hbase.client.retries.number=100";
  private static final List<Fate> FAULTS = List.of(Fate.SLOW_DOWN, Fate.CONFLICT, Fate.LOSE_REPLY);
  /** Longer than the read lease. */
  private static final Duration OUTAGE = Duration.ofSeconds(4);
  /** Their file is too large for one PUT. */
  private static final int ROWS = 12_000;

  private final Ledger ledger = new Ledger();
  private final AtomicLong increments = new AtomicLong();
  private BucketProxy proxy;
  private Server server;

  @BeforeEach
  void prepare() throws IOException {
    proxy = new BucketProxy(Duration.ZERO);
    // Without a disk cache, reads too meet the faults.
    server = Server.bucket("--cache-size", "0").through(proxy);
  }

  @AfterEach
  void close() throws IOException {
    server.close();
    proxy.close();
  }

  @Test
  void throttlingConflictsAndLostRepliesChangeNoResult() throws Exception {
    Random random = new Random(1);
    Map<Fate, Integer> dealtToWal = new ConcurrentHashMap<>();
    proxy.rule(request -> {
      int draw = random.nextInt(20);
      Fate fate = draw < FAULTS.size() ? FAULTS.get(draw) : Fate.PASS;
      if (request.kind() == Kind.PUT && request.folder().equals("wal")) {
        dealtToWal.merge(fate, 1, Integer::sum);
      }
      return fate == Fate.CONFLICT && !request.conditional() ? Fate.PASS : fate;
    });
    try (Fixture hbase = new Fixture(server.start(), PATIENT); Workers workers = new Workers()) {
      keepBusy(hbase, workers);
      Regions regions = new Regions(hbase.admin, TABLE);
      for (int round = 0; round < 2; round++) {
        awaitWrites(workers);
        regions.flush();
        awaitWrites(workers);
        regions.flush();
        regions.majorCompact();
      }
      awaitWrites(workers);
      workers.await(() -> FAULTS.stream().allMatch(fault -> dealtToWal.getOrDefault(fault, 0) >= 3));
    }
    checkLedger();
    server.kill();
    server.start();
    checkLedger();
  }

  @Test
  void theSameProcessRidesOutAnOutage() throws Exception {
    try (Fixture hbase = new Fixture(server.start(), PATIENT); Workers workers = new Workers()) {
      keepBusy(hbase, workers);
      workers.repeat(() -> {
        try {
          new Regions(hbase.admin, TABLE).flush();
        } catch (IOException e) {
          // The stock client sends a flush only once, whatever the error allows.
          if (e instanceof DoNotRetryIOException) {
            throw e;
          }
        }
        Thread.sleep(300);
      });
      awaitWrites(workers);
      proxy.rule(request -> Fate.SLOW_DOWN);
      Thread.sleep(OUTAGE.toMillis());
      proxy.rule(request -> Fate.PASS);
      awaitWrites(workers);
    }
    checkLedger();
    assertEquals(0, server.stop(), server.log());
    server.start();
    checkLedger();
  }

  @Test
  void aStoreThatIgnoresConditionsIsRefused() throws IOException {
    proxy.rule(request -> Fate.IGNORE_CONDITION);
    assertEquals(1, server.launch().awaitExit(), server.log());
    assertTrue(server.log().contains("conditional writes"), server.log());
  }

  @Test
  void aStalledReadIsSentAgainWhileItStillWaits() throws IOException {
    load();
    assertEquals(0, server.stop(), server.log());
    try (Fixture hbase = Fixture.withoutRetries(server.start())) {
      Table table = hbase.connection.getTable(TABLE);
      // Opens the file.
      Rows.verify(table.get(new Get(Rows.key(0))), 0);
      AtomicReference<String> stalled = new AtomicReference<>();
      AtomicBoolean hedged = new AtomicBoolean();
      proxy.rule(request -> {
        if (request.readsData() && stalled.compareAndSet(null, request.extent())) {
          return Fate.STALL;
        }
        if (request.extent().equals(stalled.get()) && proxy.stalled() == 1) {
          hedged.set(true);
        }
        return Fate.PASS;
      });
      int row = ROWS * 3 / 4;
      Rows.verify(table.get(new Get(Rows.key(row))), row);
      assertNotNull(stalled.get(), "the get read nothing from the bucket");
      assertTrue(hedged.get(), "no second request for " + stalled);
    }
  }

  @Test
  void theNextStartAbortsAnUploadThatAKillCutShort() throws Exception {
    AtomicReference<String> key = new AtomicReference<>();
    proxy.rule(request -> {
      if (request.kind() != Kind.PUT || !isOfAnUpload(request)) {
        return Fate.PASS;
      }
      key.set(request.key());
      return Fate.STALL;
    });
    load();
    try (Doomed doomed = new Doomed(server)) {
      doomed.repeat(() -> doomed.hbase.admin.flush(TABLE));
      doomed.killWhen(() -> proxy.stalled() > 0);
    }
    proxy.rule(request -> Fate.PASS);
    proxy.resetTraffic();
    try (Fixture hbase = new Fixture(server.start())) {
      Admins.await(true, () -> proxy.traffic().requests().stream().anyMatch(
          request -> request.kind() == Kind.DELETE && isOfAnUpload(request) && request.key().equals(key.get())));
      Rows.verifyAll(hbase.connection.getTable(TABLE), ROWS);
    }
  }

  private static boolean isOfAnUpload(BucketRequest request) {
    return request.query().containsKey("uploadId");
  }

  /** Starts the server, and leaves the rows unflushed. */
  private void load() throws IOException {
    try (Fixture hbase = new Fixture(server.start())) {
      Table table = hbase.create(schema(TABLE, "f"));
      for (int first = 0; first < ROWS; first += 1000) {
        table.put(Rows.puts(IntStream.range(first, first + 1000)));
      }
    }
  }

  private void keepBusy(Fixture hbase, Workers workers) throws IOException {
    Table read = hbase.create(schema(TABLE, Ledger.FAMILIES), "2");
    for (int i = 0; i < 4; i++) {
      String prefix = i + "-";
      Table table = hbase.connection.getTable(TABLE);
      workers.repeat(() -> {
        ledger.put(table, prefix + ledger.acknowledged());
        ledger.put(table, prefix + "overwritten");
        ledger.increment(table, "shared");
        increments.incrementAndGet();
      });
    }
    workers.repeat(() -> {
      ledger.checkGets(read, List.of("0-overwritten", "3-overwritten", "shared"));
      ledger.checkScan(read, new Scan());
      Thread.sleep(20);
    });
  }

  private void awaitWrites(Workers workers) throws Exception {
    long due = ledger.acknowledged() + 30;
    workers.await(() -> ledger.acknowledged() >= due);
  }

  /** No call failed, so each increment must have counted exactly once. */
  private void checkLedger() throws IOException {
    try (Fixture hbase = new Fixture(server, PATIENT)) {
      Table table = hbase.connection.getTable(TABLE);
      ledger.checkScan(table, new Scan());
      assertEquals(increments.get(), Bytes.toLong(table.get(Cells.get("shared")).value()));
    }
  }
}
