package grampus.bench;

import grampus.harness.Meter;
import grampus.harness.Rows;
import grampus.harness.Server;
import java.io.IOException;
import java.util.function.IntUnaryOperator;

/** What a load costs when the server flushes, compacts and splits as it sees fit, counted until it rests. */
final class Amplification {
  private static final int ROWS_FACTOR = 2;
  /** The flush size is scaled to the load, which so stands for one of 4 GiB at the default of 128 MiB. */
  private static final int FLUSHES = 32;
  private static final long LEAST_FLUSH_BYTES = 1 << 20;

  private Amplification() {}

  static void measure(Contender contender, Options options, Figures figures) throws IOException, InterruptedException {
    int rows = options.rows() * ROWS_FACTOR;
    measure("random keys", n -> Rows.scatter(n, rows), rows, contender, options, figures);
    measure("time-ordered keys", n -> n, rows, contender, options, figures);
  }

  private static void measure(String name, IntUnaryOperator order, int rows, Contender contender, Options options,
      Figures figures) throws IOException, InterruptedException {
    long cellBytes = (long) rows * Rows.STORED_BYTES;
    try (Server server = contender.tuned(contender.arguments(Workload.Sync.BUFFERED, options), options).start();
        Fixture fixture = new Fixture(server, rows)) {
      fixture.describeSelfKeeping(Math.max(LEAST_FLUSH_BYTES, cellBytes / FLUSHES));
      Meter meter = new Meter(server.pid());
      long before = meter.bytesWritten();
      fixture.fill(Load.prepare(fixture, rows, order));
      long onDisk = new Driver(server, fixture).settledBytes();
      long written = meter.bytesWritten() - before;
      Rows.require(written >= cellBytes, "the kernel does not count this file system's writes", written);
      figures.cost(name + ", bytes written for each byte of cells", (double) written / cellBytes);
      figures.cost(name + ", on disk at rest, bytes a row", (double) onDisk / rows);
    }
  }
}
