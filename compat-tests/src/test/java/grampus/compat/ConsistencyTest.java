package grampus.compat;

import static grampus.compat.Fixture.schema;

import grampus.harness.Workers;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;

class ConsistencyTest {
  private static final int WRITERS = 4;
  private static final int ROWS_PER_WRITER = 4;

  @OnEveryServer
  void readersNeverSeeATornRowOrAStepBack(Fixture hbase) throws Exception {
    TableName name = hbase.create(schema(Ledger.FAMILIES), "2").getName();
    Ledger ledger = new Ledger();
    AtomicInteger flushes = new AtomicInteger();
    AtomicInteger scans = new AtomicInteger();
    try (Workers workers = new Workers()) {
      for (int i = 0; i < WRITERS; i++) {
        int writer = i;
        Table table = hbase.connection.getTable(name);
        workers.repeat(() -> {
          ledger.put(table, anyRowOf(writer));
          ledger.increment(table, "shared");
        });
      }
      for (boolean reversed : List.of(false, true)) {
        Table getter = hbase.connection.getTable(name);
        workers.repeat(() -> {
          ledger.checkGet(getter, anyRowOf(ThreadLocalRandom.current().nextInt(WRITERS)));
          ledger.checkGet(getter, "shared");
        });
        Table scanner = hbase.connection.getTable(name);
        workers.repeat(() -> {
          // So small a reply ends after each cell, which lets flushes fall inside a row.
          ledger.checkScan(scanner, new Scan().setReversed(reversed).setMaxResultSize(scans.get() % 2 == 0 ? 1 : 2000));
          scans.incrementAndGet();
        });
      }
      workers.repeat(() -> {
        long due = ledger.acknowledged() + 200;
        hbase.admin.flush(name);
        flushes.incrementAndGet();
        workers.await(() -> ledger.acknowledged() >= due);
      });
      workers.await(() -> flushes.get() >= 12 && scans.get() >= 50);
    }
    ledger.checkScan(hbase.connection.getTable(name), new Scan());
  }

  private static String anyRowOf(int writer) {
    return writer + "-" + ThreadLocalRandom.current().nextInt(ROWS_PER_WRITER);
  }
}
