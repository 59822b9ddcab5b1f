package grampus.bench;

import grampus.harness.Rows;
import grampus.harness.Server;
import java.io.IOException;
import java.time.Duration;
import java.util.SplittableRandom;
import org.apache.hadoop.hbase.client.Durability;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.io.compress.Compression.Algorithm;
import org.apache.hadoop.hbase.io.encoding.DataBlockEncoding;

/** A major compaction of files that all span the whole table, and the size of what it leaves. */
final class Compaction {
  private static final int FILES = 4;
  /** The first round only warms up. */
  private static final int ROUNDS = 2;

  private Compaction() {}

  static void measure(Contender contender, Options options, Figures figures) throws IOException, InterruptedException {
    try (Server server = contender.tuned(contender.arguments(Workload.Sync.BUFFERED, options), options).start();
        Fixture fixture = new Fixture(server, options.rows())) {
      Driver driver = new Driver(server, fixture);
      for (Algorithm codec : Fixture.CODECS) {
        fixture.describe(DataBlockEncoding.NONE, Durability.USE_DEFAULT, codec);
        Measurement measurement = null;
        for (int round = 0; round < ROUNDS; round++) {
          measurement = driver.measure(new Workload("compaction", "row", 1, Workload.Sync.BUFFERED,
              DataBlockEncoding.NONE, Compaction::prepare), Duration.ZERO);
        }
        figures.work("major compaction, " + codec, "row", measurement);
        figures.cost("on disk after it, " + codec + ", bytes a row", driver.settledBytes() / (double) options.rows());
      }
    }
  }

  private static Job prepare(Fixture fixture) throws IOException {
    fixture.fill(Load.prepare(fixture, (fixture.rows() - 1) / FILES + 1));
    fixture.requireFiles(FILES);
    return new Job() {
      @Override
      public int call(Table table, int thread, SplittableRandom random) throws IOException {
        fixture.regions().majorCompact();
        return fixture.rows();
      }

      @Override
      public void verify(Table table) throws IOException {
        fixture.requireFiles(1);
        Rows.verifyAll(table, fixture.rows());
      }
    };
  }
}
