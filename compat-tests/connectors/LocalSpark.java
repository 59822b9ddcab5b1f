import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.spark.JavaHBaseContext;
import org.apache.logging.log4j.Level;
import org.apache.logging.log4j.core.config.Configurator;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.SparkSession;

/** Spark in this JVM. DataFrames use the HBase context that was made last. */
record LocalSpark(SparkSession session, JavaSparkContext context, JavaHBaseContext hbase) {
  static LocalSpark start() {
    Configurator.setRootLevel(Level.ERROR);
    // An adaptive plan would hide the scan's metrics.
    SparkSession session = SparkSession.builder().master("local[2]").config("spark.ui.enabled", false)
        .config("spark.log.level", "ERROR").config("spark.sql.shuffle.partitions", 2)
        .config("spark.sql.adaptive.enabled", false).getOrCreate();
    JavaSparkContext context = new JavaSparkContext(session.sparkContext());
    return new LocalSpark(session, context, new JavaHBaseContext(context, HBaseConfiguration.create()));
  }
}
