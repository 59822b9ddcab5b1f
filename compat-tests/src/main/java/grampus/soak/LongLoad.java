package grampus.soak;

import grampus.harness.Meter;
import grampus.harness.Rows;
import java.io.IOException;
import java.util.Arrays;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import org.apache.hadoop.hbase.HConstants;

/** A table many times the memory loads at an even pace and cost, and reads back right. */
final class LongLoad {
  private static final int TENTHS = 10;
  private static final int MOST_GETS = 100_000;

  private LongLoad() {}

  static void run(Soak.Options options, Verdict verdict) throws IOException {
    int rows = options.loadRows();
    try (Subject subject = new Subject("--memory", options.memoryMebibytes() + "MiB")) {
      subject.create(HConstants.FOREVER, null);
      Meter meter = subject.meter();
      int step = rows / TENTHS;
      double[] rates = new double[TENTHS];
      double[] cpuMicros = new double[TENTHS];
      for (int tenth = 0; tenth < TENTHS; tenth++) {
        long cpu = meter.cpuNanos();
        long start = System.nanoTime();
        subject.load(tenth * step, (tenth + 1) * step, rows);
        rates[tenth] = step * 1e9 / (System.nanoTime() - start);
        cpuMicros[tenth] = (meter.cpuNanos() - cpu) / 1e3 / step;
        Verdict.note("tenth %2d: %,7.0f rows/s, %5.1f us of CPU a row, %,.0f MB resident, %s", tenth + 1, rates[tenth],
            cpuMicros[tenth], meter.residentMegabytes(), subject.shape());
      }
      Arrays.sort(rates);
      double median = (rates[TENTHS / 2 - 1] + rates[TENTHS / 2]) / 2;
      verdict.atLeast("speed of the slowest tenth over the median's", rates[0] / median, 0.5);
      verdict.under("CPU per row of the whole load over its first tenth's",
          DoubleStream.of(cpuMicros).average().orElseThrow() / cpuMicros[0], 2);
      Verdict.note("bytes written for each byte of cells: %.2f",
          (double) meter.bytesWritten() / rows / Rows.STORED_BYTES);

      readBack(subject, rows);
      verdict.under("resident at peak, MiB", meter.peakResidentMegabytes() * 1e6 / (1 << 20),
          options.memoryMebibytes() * 1.25);
    }
  }

  private static void readBack(Subject subject, int rows) throws IOException {
    long start = System.nanoTime();
    subject.verify(IntStream.range(0, rows));
    long scanned = System.nanoTime();
    int gets = Math.min(rows, MOST_GETS);
    subject.inBatches(0, gets, (table, numbers) -> Rows.verifyGets(table, numbers.map(n -> Rows.scatter(n, rows))));
    Verdict.note("read back right: all %,d rows by a scan at %,.0f rows/s, and %,d by gets at %,.0f rows/s", rows,
        rows * 1e9 / (scanned - start), gets, gets * 1e9 / (System.nanoTime() - scanned));
  }
}
