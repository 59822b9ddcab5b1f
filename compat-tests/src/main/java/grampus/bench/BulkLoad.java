package grampus.bench;

import grampus.harness.Rows;
import grampus.harness.Server;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.Stream;
import org.apache.hadoop.hbase.client.Durability;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.io.compress.Compression.Algorithm;
import org.apache.hadoop.hbase.io.encoding.DataBlockEncoding;

/** The call with which the stock tool loads a region's files from a local disk. Both servers copy them. */
final class BulkLoad {
  private static final int FILES = 4;
  /** The first round only warms up. */
  private static final int ROUNDS = 2;

  private BulkLoad() {}

  static void measure(Contender contender, Options options, Figures figures) throws IOException, InterruptedException {
    try (Server writer = Server.directory().start();
        Server server = contender.tuned(contender.arguments(Workload.Sync.BUFFERED, options), options).start();
        Fixture fixture = new Fixture(server, options.rows())) {
      List<String> files = write(writer, options.rows());
      fixture.describe(DataBlockEncoding.NONE, Durability.USE_DEFAULT, Algorithm.NONE);
      Driver driver = new Driver(server, fixture);
      Measurement measurement = null;
      for (int round = 0; round < ROUNDS; round++) {
        measurement = driver.measure(new Workload("bulk-load", "row", 1, Workload.Sync.BUFFERED,
            DataBlockEncoding.NONE, empty -> prepare(empty, files)), Duration.ZERO);
      }
      figures.work("bulk load", "row", measurement);
    }
  }

  /** Another server's flushes make the files. */
  private static List<String> write(Server writer, int rows) throws IOException {
    try (Fixture fixture = new Fixture(writer, rows)) {
      fixture.describe(DataBlockEncoding.NONE, Durability.USE_DEFAULT, Algorithm.NONE);
      fixture.fill(Load.prepare(fixture, (rows - 1) / FILES + 1, row -> row));
    }
    writer.stop();
    try (Stream<Path> files = Files.list(writer.dataDirectory().resolve("data"))) {
      return files.map(file -> "file:" + file).toList();
    }
  }

  private static Job prepare(Fixture fixture, List<String> files) throws IOException {
    fixture.makeEmpty();
    return new Job() {
      @Override
      public int call(Table table, int thread, SplittableRandom random) throws IOException {
        fixture.bulkLoad(files);
        return fixture.rows();
      }

      @Override
      public void verify(Table table) throws IOException {
        fixture.requireFiles(FILES);
        Rows.verifyAll(table, fixture.rows());
      }
    };
  }
}
