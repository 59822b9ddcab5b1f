package grampus.bench;

import grampus.harness.Layout;
import grampus.harness.Rows;
import java.io.IOException;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.Scan;

/** The jobs that read without a filter. Rows are picked uniformly, and every cell returned is verified. */
final class Reads {
  static final int SHORT_SCAN_ROWS = 50;
  private static final int MULTI_GET_ROWS = 100;

  private Reads() {}

  static Job.Either get(Fixture fixture) throws IOException {
    fixture.makeLoaded();
    int rows = fixture.rows();
    Layout layout = fixture.shape().layout();
    return (client, caller, random) -> {
      int row = random.nextInt(rows);
      return client.get(new Get(Rows.key(row))).thenApply(result -> {
        layout.verify(result, row);
        return 1;
      });
    };
  }

  /** One row in ten is not there. */
  static Job exists(Fixture fixture) throws IOException {
    fixture.makeLoaded();
    return (table, thread, random) -> {
      int row = random.nextInt(fixture.rows());
      boolean isThere = random.nextInt(10) != 0;
      Get get = new Get(isThere ? Rows.key(row) : Rows.keyAfter(row, 0));
      Rows.require(table.exists(get) == isThere, "the opposite outcome", get);
      return 1;
    };
  }

  /** The key lies among those of every file, so only their bloom filters can spare the seeks. */
  static Job missingRow(Fixture fixture) throws IOException {
    fixture.makeLoaded();
    return (table, thread, random) -> {
      Result result = table.get(new Get(Rows.keyAfter(random.nextInt(fixture.rows()), 0)));
      Rows.require(result.isEmpty(), "a row that was never written", result);
      return 1;
    };
  }

  static Job multiGet(Fixture fixture) throws IOException {
    fixture.makeLoaded();
    return (table, thread, random) -> {
      int[] rows = random.ints(MULTI_GET_ROWS, 0, fixture.rows()).toArray();
      Result[] results = table.get(IntStream.of(rows).mapToObj(row -> new Get(Rows.key(row))).toList());
      verify(List.of(results), IntStream.of(rows), fixture.shape().layout());
      return MULTI_GET_ROWS;
    };
  }

  static Job.Either shortScan(Fixture fixture) throws IOException {
    return shortScan(fixture, false);
  }

  static Job.Either reversedScan(Fixture fixture) throws IOException {
    return shortScan(fixture, true);
  }

  private static Job.Either shortScan(Fixture fixture, boolean reversed) throws IOException {
    fixture.makeLoaded();
    int step = reversed ? -1 : 1;
    return (client, caller, random) -> {
      int lowest = random.nextInt(fixture.rows() - SHORT_SCAN_ROWS + 1);
      int first = reversed ? lowest + SHORT_SCAN_ROWS - 1 : lowest;
      Scan scan = new Scan().withStartRow(Rows.key(first)).setReversed(reversed).setLimit(SHORT_SCAN_ROWS);
      return client.scan(scan.setReadType(Scan.ReadType.PREAD)).thenApply(results -> {
        verify(results, IntStream.range(0, SHORT_SCAN_ROWS).map(i -> first + i * step), fixture.shape().layout());
        return 1;
      });
    };
  }

  static Job fullScan(Fixture fixture) throws IOException {
    fixture.makeLoaded();
    return (table, thread, random) -> {
      fixture.verifyAll(table);
      return fixture.rows();
    };
  }

  private static void verify(List<Result> results, IntStream numbers, Layout layout) {
    int[] rows = numbers.toArray();
    Rows.require(results.size() == rows.length, "not " + rows.length + " rows", results.size());
    for (int i = 0; i < rows.length; i++) {
      layout.verify(results.get(i), rows[i]);
    }
  }
}
