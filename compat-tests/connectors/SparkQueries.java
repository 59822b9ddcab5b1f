import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.function.IntPredicate;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** DataFrames and SQL, with the filter that the connector pushes down by default. */
record SparkQueries(SparkSession spark, Tables tables) {
  private static final String FORMAT = "org.apache.hadoop.hbase.spark";
  private static final int ROWS = 100;
  private static final Map<String, String> TYPED = Map.of("hbase.table", "spark_typed", "hbase.columns.mapping",
      "id STRING :key, s STRING a:s, h SHORT a:h, i INT a:i, l LONG a:l, f FLOAT b:f, d DOUBLE b:d, "
          + "z BOOLEAN b:z, y BYTE b:y, sparse STRING b:sparse");

  void check() throws IOException {
    manual();
    write();
    pushedDown();
    whereHbaseLosesRows();
  }

  private void manual() throws IOException {
    tables.create("people", "m");
    List<Row> rows = List.of();
    for (String statement : Manual.statements("Spark")) {
      rows = spark.sql(statement).collectAsList();
    }
    Program.check("the manual's query", "[[grace,85]]", rows.toString());
    Program.check("the manual's insert", "ada/a:city=London ada/b:age=\\x00\\x00\\x00$ "
        + "grace/a:city=New York grace/b:age=\\x00\\x00\\x00U", tables.cells("people"));
  }

  private void write() throws IOException {
    tables.create("spark_typed", "r30", "r60");
    Dataset<Row> rows = spark.range(ROWS).selectExpr("format_string('r%02d', id) id", "concat('s', id) s",
        "smallint(id - 50) h", "int(id - 50) * 1000 i", "(id - 50) * 10000000000 l", "float((id - 50) / 4) f",
        "-(double(50 - id) / 8) d", "id % 2 = 0 z", "tinyint(id) y", "if(id % 10 = 0, 'x', null) sparse");
    rows.write().format(FORMAT).options(TYPED).save();
    Dataset<Row> read = spark.read().format(FORMAT).options(TYPED).load();
    read.createOrReplaceTempView("typed");
    Program.check("a DataFrame read back", rows.collectAsList(), read.selectExpr(rows.columns()).collectAsList());
  }

  private void pushedDown() {
    onServer("s = 's7'", row -> row == 7);
    onServer("s LIKE 's1%'", row -> row == 1 || row / 10 == 1);
    onServer("s >= 's95'", row -> row >= 95);
    onServer("h < -45", row -> row < 5);
    onServer("i > -2000 AND i <= 3000", row -> row > 48 && row <= 53);
    onServer("l >= 470000000000 OR l < -480000000000", row -> row >= 97 || row < 2);
    onServer("f > -0.5 AND f < 0.75", row -> row > 48 && row < 53);
    onServer("d <= -6.0", row -> row <= 2);
    onServer("z = true AND i < -40000", row -> row % 2 == 0 && row < 10);
    onServer("sparse IS NOT NULL", row -> row % 10 == 0);
    onServer("sparse IS NULL AND h > 37", row -> row % 10 != 0 && row > 87);
    onServer("id >= 'r25' AND id < 'r65' AND sparse = 'x'", row -> row >= 25 && row < 65 && row % 10 == 0);
    onServer("(id = 'r11' OR id = 'r72') AND i > 0", row -> row == 72);
    onServer(IntStream.range(0, 150).mapToObj(term -> "i = " + term * 3000).collect(Collectors.joining(" OR ")),
        row -> row >= 50 && (row - 50) % 3 == 0);
    // The connector cannot express IN, so this shows that the count does tell who filtered.
    Program.check("rows sent for IN", (long) ROWS, rowsSent("SELECT id FROM typed WHERE s IN ('s1', 's2')",
        row -> row == 1 || row == 2));

    spark.read().format(FORMAT).options(TYPED).option("hbase.spark.query.batchsize", 1000).load()
        .createOrReplaceTempView("batched");
    Program.check("rows sent in batches", 5L, rowsSent("SELECT id FROM batched WHERE h < -45", row -> row < 5));
    Program.check("a join and a sum", "[[false,5], [true,4]]", spark.sql("SELECT x.z, count(*) FROM typed x JOIN "
        + "batched y ON x.h = -y.h WHERE x.i > 0 AND y.i > -10000 GROUP BY x.z ORDER BY x.z").collectAsList()
        .toString());
  }

  /** The connector's own filter drops a row that these queries select. Its {@code d} is -0.0. */
  private void whereHbaseLosesRows() throws IOException {
    tables.get("spark_typed").put(new Put(Bytes.toBytes("r50"))
        .addColumn(Bytes.toBytes("a"), Bytes.toBytes("s"), Bytes.toBytes("new"))
        .addColumn(Bytes.toBytes("b"), Bytes.toBytes("sparse"), new byte[0]));
    for (String clause : List.of("s = 'new'", "sparse IS NULL", "d >= 0.0", "y > 9")) {
      rowsSent("SELECT id FROM typed WHERE h = 0 AND " + clause, row -> row == 50 && !Program.ON_HBASE);
    }
  }

  /** Spark tests each row again, so only a count shows that the server did. */
  private void onServer(String clause, IntPredicate selects) {
    Program.check("rows sent for " + clause, IntStream.range(0, ROWS).filter(selects).count(),
        rowsSent("SELECT id FROM typed WHERE " + clause, selects));
  }

  /** Checks the query's answer, and returns how many rows Spark's scan received. */
  private long rowsSent(String query, IntPredicate selects) {
    Dataset<Row> result = spark.sql(query);
    Program.check(query, IntStream.range(0, ROWS).filter(selects).mapToObj("r%02d"::formatted).toList(),
        result.collectAsList().stream().map(row -> row.getString(0)).sorted().toList());
    return result.queryExecution().executedPlan().collectLeaves().head().metrics().apply("numOutputRows").value();
  }
}
