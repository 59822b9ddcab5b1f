package grampus.compat;

import static grampus.compat.Cells.put;
import static grampus.compat.Cells.text;
import static grampus.compat.Fixture.schema;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import grampus.harness.Server;
import grampus.harness.Server.Kind;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.hadoop.hbase.CompareOperator;
import org.apache.hadoop.hbase.HConstants;
import org.apache.hadoop.hbase.client.ResultScanner;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.filter.RegexStringComparator;
import org.apache.hadoop.hbase.filter.ValueFilter;
import org.apache.hadoop.hbase.util.Bytes;

/** Scanner leases, on a server that is told to keep them short. */
class ScannerLeaseTest {
  private static final int LEASE_MS = 3000;

  @OnEveryKind
  void aRenewedScannerKeepsItsViewAndAnIdleOneLapses(Kind kind) throws Exception {
    try (Server server = Server.of(kind).setting(HConstants.HBASE_CLIENT_SCANNER_TIMEOUT_PERIOD, LEASE_MS)
        .setting(HConstants.THREAD_WAKE_FREQUENCY, 100).start();
        Fixture hbase = new Fixture(server)) {
      Table table = hbase.create(schema("f"));
      table.put(List.of(put("a", "f:q=1"), put("b", "f:q=2"), put("c", "f:q=3")));
      try (ResultScanner renewed = table.getScanner(new Scan().setCaching(1));
          ResultScanner idle = table.getScanner(new Scan().setCaching(1))) {
        assertEquals("f:q=1", text(renewed.next()));
        assertEquals("f:q=1", text(idle.next()));
        table.put(put("b", "f:q=later"));
        hbase.admin.flush(table.getName());

        for (int i = 0; i < 10; i++) {
          assertTrue(renewed.renewLease());
          Thread.sleep(LEASE_MS / 5);
        }
        assertFalse(idle.renewLease());
        assertEquals(List.of("f:q=2", "f:q=3"), Stream.of(renewed.next(9)).map(Cells::text).toList());
        // The client opens another scanner after the last row that it saw.
        assertEquals(List.of("b", "c"), Stream.of(idle.next(9)).map(row -> Bytes.toString(row.getRow())).toList());
      }
    }
  }

  /** The regex takes milliseconds over each of thousands of rows, and matches none. */
  @OnEveryKind
  void aSlowScanSendsHeartbeatsWhoseCursorsMoveOn(Kind kind) throws Exception {
    try (Server server = Server.of(kind).setting(HConstants.HBASE_CLIENT_SCANNER_TIMEOUT_PERIOD, LEASE_MS / 3).start();
        Fixture hbase = new Fixture(server)) {
      Table table = hbase.create(schema("f"));
      String cell = "f:q=" + "a".repeat(26) + "!b";
      table.put(IntStream.range(10_000, 20_000).mapToObj(row -> put("" + row, cell)).toList());
      Scan scan = new Scan().setNeedCursorResult(true)
          .setFilter(new ValueFilter(CompareOperator.EQUAL, new RegexStringComparator("^(a|aa)+\\1b")));
      try (ResultScanner scanner = table.getScanner(scan)) {
        byte[] first = scanner.next().getCursor().getRow();
        assertTrue(Bytes.compareTo(first, scanner.next().getCursor().getRow()) < 0);
      }
    }
  }
}
