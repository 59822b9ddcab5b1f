package grampus.bench;

import grampus.connectors.Connector;
import grampus.harness.Rows;
import grampus.harness.Server;
import java.io.IOException;
import java.util.SplittableRandom;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.zip.CRC32;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.io.encoding.DataBlockEncoding;
import org.apache.hadoop.hbase.util.Bytes;

/**
 * A Spark SQL query that keeps about one row in a hundred, by a predicate that the connector pushes down. Spark needs
 * another client than ours, so it runs in a JVM of its own on the client's core: {@code connectors/SparkBench.java}.
 */
final class SparkScan implements Job, AutoCloseable {
  private static final Connector SPARK = new Connector("bench", "SparkBench", 17, Connector.SPARK);
  private static final int TESTED_COLUMN = Rows.COLUMNS / 2;
  private static final int BOUND = 3;

  private final int rows;
  private final String expected;
  /** It ends with its input, and so with this JVM. */
  private final Process spark;

  private SparkScan(Server server, Fixture fixture) throws IOException {
    rows = fixture.rows();
    expected = IntStream.range(0, rows).filter(row -> Byte.toUnsignedInt(Rows.value(row, TESTED_COLUMN, 0)[0]) < BOUND)
        .mapToObj(row -> "[" + Bytes.toString(Rows.key(row)) + "," + checksum(Rows.value(row, 0, 0)) + "]")
        .collect(Collectors.joining(", ", "[", "]"));
    ProcessBuilder builder = SPARK.prepare(server.zookeeperPort());
    builder.command().add("CREATE TEMPORARY VIEW bench USING org.apache.hadoop.hbase.spark OPTIONS ('hbase.table' "
        + "'bench', 'hbase.columns.mapping' 'id STRING :key, wanted BINARY " + column(0) + ", tested STRING "
        + column(TESTED_COLUMN) + "')");
    spark = builder.redirectError(builder.directory().toPath().resolve("log").toFile()).start();
  }

  static void measure(Contender contender, Options options, Figures figures) throws IOException, InterruptedException {
    try (Server server = contender.tuned(contender.arguments(Workload.Sync.BUFFERED, options), options)) {
      SPARK.hbaseEnvironment().forEach(server::environment);
      try (Fixture fixture = new Fixture(server.start(), options.rows());
          SparkScan scan = new SparkScan(server, fixture)) {
        Workload workload = new Workload("spark-sql", "row", 1, Workload.Sync.BUFFERED, DataBlockEncoding.NONE,
            loaded -> scan);
        contender.describeTable(fixture, workload, options);
        fixture.makeLoaded();
        Driver driver = new Driver(server, fixture);
        // The driver cannot see Spark's compilers rest, so the warm-up takes its whole time.
        driver.measure(workload, options.warmUpLimit());
        figures.work(workload.name(), workload.operation(), driver.measure(workload, options.time()));
      }
    }
  }

  @Override
  public int call(Table table, int thread, SplittableRandom random) throws IOException {
    spark.outputWriter().append("SELECT id, crc32(wanted) FROM bench WHERE tested < chr(" + BOUND + ")\n").flush();
    // The connector prints lines of its own.
    String answer = spark.inputReader().lines().filter(line -> line.startsWith("[")).findFirst()
        .orElseThrow(() -> new IOException("Spark has exited. Its log is target/connectors/bench/work/log"));
    Rows.require(answer.equals(expected), "other rows than the query selects", answer);
    return rows;
  }

  @Override
  public void close() {
    spark.destroyForcibly().onExit().join();
  }

  private static String column(int column) {
    return Bytes.toString(Rows.FAMILY) + ":" + Bytes.toString(Rows.qualifier(column));
  }

  private static long checksum(byte[] value) {
    CRC32 crc = new CRC32();
    crc.update(value);
    return crc.getValue();
  }
}
