package grampus.bench;

import grampus.bench.Generator.Run;
import grampus.bench.Generator.Traffic;
import grampus.harness.Rows;
import grampus.harness.Server;
import java.io.IOException;
import java.util.Arrays;
import org.apache.hadoop.hbase.client.Durability;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.ResultScanner;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.io.compress.Compression.Algorithm;
import org.apache.hadoop.hbase.io.encoding.DataBlockEncoding;

/** The most cached gets, and buffered puts, that a server answers on one core. */
final class Peak {
  static final Traffic GETS = Traffic.peak(0);
  static final Traffic PUTS = Traffic.peak(100);
  /** So many that nearly every put is of a new row. */
  private static final int NEW_ROWS = Integer.MAX_VALUE;
  private static final int VERIFIED_ROWS = 1000;

  private Peak() {}

  static void measure(Contender contender, Options options, Figures figures) throws IOException, InterruptedException {
    try (Server server = Generator.server(contender, options).start();
        Fixture fixture = new Fixture(server, options.rows())) {
      Generator generator = new Generator(server, fixture);
      describeForGets(contender, fixture);
      fixture.makeLoaded();
      generator.warmUp(GETS, options.rows(), options.warmUpLimit());
      report("cached get", generator.run(GETS, options.rows(), options.time()), figures);

      fixture.describe(DataBlockEncoding.NONE, Durability.USE_DEFAULT, Algorithm.NONE);
      fixture.makeEmpty();
      generator.warmUp(PUTS, NEW_ROWS, options.warmUpLimit());
      fixture.makeEmpty();
      report("buffered put", generator.run(PUTS, NEW_ROWS, options.time()), figures);
      verifyFirstRows(fixture);
    }
  }

  static void describeForGets(Contender contender, Fixture fixture) {
    fixture.describe(contender == Contender.HBASE ? DataBlockEncoding.ROW_INDEX_V1 : DataBlockEncoding.NONE,
        Durability.USE_DEFAULT, Algorithm.NONE);
  }

  /** The peak is the server's only while the generator needs less CPU for a call than the server does. */
  private static void report(String name, Run run, Figures figures) {
    run.report(name, figures);
    figures.cost(name + ", generator CPU per call, µs", run.get("own CPU seconds") * 1e6 / run.get("calls"));
  }

  private static void verifyFirstRows(Fixture fixture) throws IOException {
    try (Table table = fixture.table(); ResultScanner scanner = table.getScanner(new Scan().setLimit(VERIFIED_ROWS))) {
      Result[] results = scanner.next(VERIFIED_ROWS);
      Rows.require(results.length > 0, "no rows after puts", table.getName());
      Arrays.stream(results).forEach(result -> Rows.verify(result, Generator.number(result.getRow())));
    }
  }
}
