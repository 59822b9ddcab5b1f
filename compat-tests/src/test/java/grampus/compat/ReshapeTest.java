package grampus.compat;

import static grampus.compat.Cells.put;
import static grampus.compat.Fixture.schema;
import static org.apache.hadoop.hbase.util.Bytes.toBytes;
import static org.junit.jupiter.api.Assertions.assertAll;
import static org.junit.jupiter.api.Assertions.assertEquals;

import grampus.harness.Regions;
import grampus.harness.Server;
import grampus.harness.Server.Kind;
import grampus.harness.Workers;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.ResultScanner;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.util.Bytes;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.api.function.ThrowingConsumer;

/** Clients see right results and no failure while a table is split, merged, compacted and altered under them. */
class ReshapeTest {
  private static final int ROWS = 6;

  private interface Change {
    void make(Regions regions) throws IOException;
  }

  @OnEveryServer
  void scansOutliveASplit(Fixture hbase) throws IOException {
    scanAcross(hbase, regions -> regions.split(toBytes("row03")));
  }

  @OnEveryServer
  void scansOutliveAMerge(Fixture hbase) throws IOException {
    scanAcross(hbase, regions -> regions.merge(toBytes("row03")), "row03");
  }

  @OnEveryServer
  void scansOutliveAnAlter(Fixture hbase) throws IOException {
    scanAcross(hbase, regions -> new Churn(regions, List.of()).alter(), "row03");
  }

  @OnEveryServer
  void scansOutliveACompaction(Fixture hbase) throws IOException {
    scanAcross(hbase, regions -> {
      regions.flush();
      regions.majorCompact();
    });
  }

  /** Stops scans of both directions at every cell, and finishes them after the change. */
  private static void scanAcross(Fixture hbase, Change change, String... splitKeys) throws IOException {
    Table table = hbase.create(schema("fg"), splitKeys);
    Regions regions = new Regions(hbase.admin, table.getName());
    List<String> rows = IntStream.range(0, ROWS).mapToObj("row%02d"::formatted).toList();
    table.put(rows.stream().map(row -> put(row, "f:q=flushed")).toList());
    regions.flush();
    table.put(rows.stream().map(row -> put(row, "g:q=fresh")).toList());

    List<Executable> finishes = new ArrayList<>();
    for (boolean reversed : List.of(false, true)) {
      List<String> expected = rows.stream().sorted(reversed ? Comparator.reverseOrder() : Comparator.naturalOrder())
          .flatMap(row -> Stream.of(row + " f:q=flushed", row + " g:q=fresh")).toList();
      for (int stop = 1; stop < expected.size(); stop++) {
        ResultScanner scanner =
            table.getScanner(new Scan().setReversed(reversed).setAllowPartialResults(true).setMaxResultSize(1));
        List<String> seen = read(scanner, stop);
        String name = (reversed ? "reversed" : "forward") + ", stopped after " + stop + " cells";
        finishes.add(() -> {
          seen.addAll(read(scanner, Integer.MAX_VALUE));
          assertEquals(expected, seen, name);
        });
      }
    }
    change.make(regions);
    assertAll(finishes);
  }

  private static List<String> read(ResultScanner scanner, int most) throws IOException {
    List<String> cells = new ArrayList<>();
    for (Result part; cells.size() < most && (part = scanner.next()) != null; ) {
      for (String cell : Cells.text(part).split(" ")) {
        cells.add(Bytes.toString(part.getRow()) + " " + cell);
      }
    }
    return cells;
  }

  @OnEveryStorage
  void batchesAndScansGoOnThroughConstantChange(Kind kind) throws Exception {
    try (Fixture hbase = new Fixture(Server.shared(kind))) {
      TableName name = hbase.create(schema(Ledger.FAMILIES)).getName();
      List<String> rows = IntStream.range(0, ROWS).mapToObj("%02d"::formatted).toList();
      List<String> counters = rows.stream().map(row -> row + "-counter").toList();
      Churn churn = new Churn(new Regions(hbase.admin, name), rows);
      Ledger ledger = new Ledger();
      AtomicInteger batches = new AtomicInteger();
      List<AtomicInteger> calls = new ArrayList<>();
      try (Workers workers = new Workers()) {
        Consumer<ThrowingConsumer<Table>> repeat = call -> {
          AtomicInteger count = new AtomicInteger();
          calls.add(count);
          workers.repeat(() -> {
            call.accept(hbase.connection.getTable(name));
            count.incrementAndGet();
          });
        };
        repeat.accept(table -> ledger.putAll(table, rows));
        repeat.accept(table -> ledger.checkGets(table, rows));
        // An increment that a retry repeated or lost would be out of step.
        repeat.accept(table -> assertEquals(Collections.nCopies(ROWS, (long) batches.incrementAndGet()),
            ledger.incrementAll(table, counters)));
        for (boolean reversed : List.of(false, true)) {
          repeat.accept(table -> ledger.checkScan(table,
              new Scan().setReversed(reversed).setMaxResultSize(ThreadLocalRandom.current().nextInt(1, 1000))));
        }
        workers.repeat(churn::flushAndCompact);
        workers.repeat(() -> {
          churn.splitOrMerge();
          churn.alter();
          // The client gives up on a call that meets sixteen changes, so each must end before the next two.
          for (AtomicInteger count : calls) {
            int before = count.get();
            workers.await(() -> count.get() > before);
          }
        });
        workers.await(() -> churn.hasDoneEach(RestartTest.KILL_ROUNDS));
      }
      ledger.checkScan(hbase.connection.getTable(name), new Scan());
    }
  }
}
