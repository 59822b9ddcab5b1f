import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.spark.JavaHBaseContext;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.SparkSession;

/** Queries the table that the Java example makes. It finds the server through hbase-site.xml, or on localhost. */
public final class SparkNotes {
  private SparkNotes() {}

  public static void main(String[] arguments) {
    try (SparkSession spark = SparkSession.builder().master("local[2]").config("spark.ui.enabled", false)
        .config("spark.log.level", "ERROR").getOrCreate()) {
      Configuration configuration = HBaseConfiguration.create();
      // The connector uses the context that was made last.
      new JavaHBaseContext(new JavaSparkContext(spark.sparkContext()), configuration);
      spark.read().format("org.apache.hadoop.hbase.spark").option("hbase.table", "notes")
          .option("hbase.columns.mapping", "name STRING :key, text STRING f:text").load()
          .where("text LIKE 'It%'").show(false);
    }
  }
}
