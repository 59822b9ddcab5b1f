package grampus.soak;

import grampus.harness.BucketProxy;
import grampus.harness.Rows;
import grampus.harness.Traffic;
import java.io.IOException;
import java.util.Arrays;
import java.util.stream.IntStream;
import org.apache.hadoop.hbase.CompareOperator;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.filter.SingleColumnValueFilter;

/** Reads of what only the bucket holds. Each start has a new working directory, and so by default an empty cache. */
final class ColdReads {
  private static final int ROWS = 200_000;
  /** A comb is so many rows, spread evenly over the table. */
  private static final int TEETH = 100;
  /** So few that the rows of any two are several blocks apart. */
  private static final int COMBS = 10;
  private static final int[] WARMING_COMBS = {0, 3, 6};
  private static final int GET_COMB = 1;
  private static final int[] MULTI_GET_COMBS = {2, 4, 5, 7, 8};
  private static final int LEAST_MEGABYTES_PER_SECOND = 100;

  private final Bucket bucket;
  private final BucketProxy proxy;
  private final Verdict verdict;
  private final Subject subject;

  private ColdReads(Bucket bucket, Subject subject) {
    this.bucket = bucket;
    this.subject = subject;
    proxy = bucket.proxy();
    verdict = bucket.verdict();
  }

  static void run(Bucket bucket) throws IOException {
    try (Subject subject = bucket.subject()) {
      subject.createSplit(2, ROWS);
      subject.load(0, ROWS, ROWS);
      subject.compact();
      new ColdReads(bucket, subject).measure();
    }
  }

  private void measure() throws IOException {
    // For the client's JIT.
    subject.verify(IntStream.range(0, ROWS));
    for (int round = 0; round < 5; round++) {
      getEveryComb();
    }

    subject.restart();
    subject.inBatches(TEETH / 10, 10, 0, TEETH, (table, teeth) -> {
      for (int tooth : teeth.toArray()) {
        for (int comb : WARMING_COMBS) {
          get(table, row(comb, tooth));
        }
      }
    });
    gets();
    multiGets();

    subject.restart();
    verdict.atLeast("cold filtered scan, MB/s", filteredScan(), LEAST_MEGABYTES_PER_SECOND);

    subject.server.arguments("--cache-dir", subject.server.scratch("cache").toString());
    subject.restart();
    verdict.atLeast("cold scan, MB/s", scan(new Scan(), IntStream.range(0, ROWS)), LEAST_MEGABYTES_PER_SECOND);
    getEveryComb();

    subject.restart();
    Verdict.note("scan after a restart with the same cache: %,.0f MB/s", scan(new Scan(), IntStream.range(0, ROWS)));
    getEveryComb();
    verdict.atMost("GETs of data for that scan, and for gets", proxy.traffic().dataReads(), 0);
  }

  private void gets() throws IOException {
    double[] millis = new double[TEETH];
    proxy.resetTraffic();
    try (Table table = subject.table()) {
      for (int tooth = 0; tooth < TEETH; tooth++) {
        long start = System.nanoTime();
        get(table, row(GET_COMB, tooth));
        millis[tooth] = 1e3 * Bucket.secondsSince(start);
      }
    }
    Traffic traffic = proxy.traffic();
    Verdict.note("median cold get: %.1f ms; requests for %d: %s", Bucket.median(millis), TEETH, traffic);
    verdict.atMost("requests per cold get, hedges aside", (double) traffic.distinctDataReads() / TEETH, 1);
  }

  private void multiGets() throws IOException {
    double[] millis = new double[MULTI_GET_COMBS.length];
    proxy.resetTraffic();
    try (Table table = subject.table()) {
      for (int i = 0; i < millis.length; i++) {
        long start = System.nanoTime();
        Rows.verifyGets(table, comb(MULTI_GET_COMBS[i]));
        millis[i] = 1e3 * Bucket.secondsSince(start);
      }
    }
    Verdict.note("median cold multi-get: %.1f ms; requests for %d: %s", Bucket.median(millis), millis.length,
        proxy.traffic());
    verdict.under("cold multi-get of " + TEETH + " rows, round trips",
        Bucket.median(millis) / bucket.roundTripMillis(), 5);
  }

  /** The server reads every row and sends a few, so the client is no limit. */
  private double filteredScan() throws IOException {
    int column = Rows.COLUMNS - 1;
    byte[] wanted = Rows.value(ROWS - 1, column, 0);
    int[] matches = IntStream.range(0, ROWS).filter(row -> Arrays.equals(Rows.value(row, column, 0), wanted)).toArray();
    return scan(new Scan().setFilter(new SingleColumnValueFilter(Rows.FAMILY, Rows.qualifier(column),
        CompareOperator.EQUAL, wanted)), IntStream.of(matches));
  }

  /** Returns the megabytes per second of the whole table's cells, and resets the proxy's traffic first. */
  private double scan(Scan scan, IntStream expected) throws IOException {
    try (Table table = subject.table()) {
      // Takes the new client's search for its regions out of the time, and reads no file.
      table.getRegionLocator().getAllRegionLocations();
      proxy.resetTraffic();
      Rows.scan(table, scan, expected, Rows::verify);
      Traffic traffic = proxy.traffic();
      Verdict.note("requests of a scan of %.2f s: %s", traffic.seconds(), traffic);
      return (double) ROWS * Rows.STORED_BYTES / 1e6 / traffic.seconds();
    }
  }

  private void getEveryComb() throws IOException {
    try (Table table = subject.table()) {
      for (int comb = 0; comb < COMBS; comb++) {
        Rows.verifyGets(table, comb(comb));
      }
    }
  }

  private static void get(Table table, int row) throws IOException {
    Rows.verify(table.get(new Get(Rows.key(row))), row);
  }

  private static IntStream comb(int comb) {
    return IntStream.range(0, TEETH).map(tooth -> row(comb, tooth));
  }

  private static int row(int comb, int tooth) {
    return (tooth * COMBS + comb) * (ROWS / TEETH / COMBS);
  }
}
