import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import org.apache.spark.sql.SparkSession;

/** For the benchmark: runs the SQL in its argument, then answers each line of its input, a query, with one of rows. */
public final class SparkBench {
  public static void main(String[] arguments) {
    Program.run(() -> {
      SparkSession spark = LocalSpark.start().session();
      spark.sql(arguments[0]);
      new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8)).lines()
          .forEach(query -> System.out.println(spark.sql(query).collectAsList()));
    });
  }
}
