package grampus.bench;

import grampus.harness.Rows;
import grampus.harness.Server;
import java.io.IOException;
import java.util.Set;
import org.apache.hadoop.hbase.client.Durability;
import org.apache.hadoop.hbase.io.compress.Compression.Algorithm;
import org.apache.hadoop.hbase.io.encoding.DataBlockEncoding;

/** Reads of a table ten times the size of the block cache. The kernel's page cache still holds its one file. */
final class Uncached {
  /** So that a tenth of the table is a budget in which a server can work. */
  private static final int ROWS_FACTOR = 4;
  private static final int LEAST_CACHE_MEBIBYTES = 16;
  private static final Set<String> WORKLOADS = Set.of("get-32", "short-scan", "full-scan");

  private Uncached() {}

  static void measure(Contender contender, Options options, Figures figures) throws IOException, InterruptedException {
    int rows = Math.max(options.rows() * ROWS_FACTOR, (LEAST_CACHE_MEBIBYTES * 10 << 20) / Rows.STORED_BYTES + 1);
    long cacheMebibytes = (long) rows * Rows.STORED_BYTES / 10 >> 20;
    try (Server server = contender.tuned(contender.argumentsForCache(cacheMebibytes, options), options).start();
        Fixture fixture = new Fixture(server, rows)) {
      Driver driver = new Driver(server, fixture);
      for (Algorithm codec : Fixture.CODECS) {
        // A block that is read once repays no row index.
        fixture.describe(DataBlockEncoding.NONE, Durability.USE_DEFAULT, codec);
        fixture.makeLoaded();
        fixture.regions().majorCompact();
        fixture.requireFiles(1);
        for (Workload workload : Workload.ALL.stream().filter(each -> WORKLOADS.contains(each.name())).toList()) {
          driver.warmUp(workload, options.warmUpLimit());
          figures.work(workload.name() + ", " + codec, workload.operation(), driver.measure(workload, options.time()));
        }
      }
    }
  }
}
