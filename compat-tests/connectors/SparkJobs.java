/** hbase-spark. */
public final class SparkJobs {
  public static void main(String[] arguments) {
    Program.run(() -> {
      LocalSpark spark = LocalSpark.start();
      Tables tables = new Tables();
      new SparkQueries(spark.session(), tables).check();
      SparkRdds.check(spark, tables);
    });
  }
}
