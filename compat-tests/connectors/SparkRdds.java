import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.HConstants;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Delete;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.io.ImmutableBytesWritable;
import org.apache.hadoop.hbase.mapreduce.TableInputFormat;
import org.apache.hadoop.hbase.spark.JavaHBaseContext;
import org.apache.hadoop.hbase.spark.KeyFamilyQualifier;
import org.apache.hadoop.hbase.tool.BulkLoadHFiles;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hadoop.hbase.util.Pair;
import org.apache.spark.api.java.JavaSparkContext;

/** The bulk operations of {@code HBaseContext}, and {@code TableInputFormat}. */
final class SparkRdds {
  private static final TableName TABLE = TableName.valueOf("spark_rdd");
  private static final byte[] FAMILY = Bytes.toBytes("a");
  private static final byte[] QUALIFIER = Bytes.toBytes("q");

  private SparkRdds() {}

  static void check(LocalSpark spark, Tables tables) throws IOException {
    JavaSparkContext context = spark.context();
    JavaHBaseContext hbase = spark.hbase();
    tables.create(TABLE.toString(), "3", "6");

    hbase.bulkPut(context.parallelize(List.of("1", "2", "4", "7", "8"), 2), TABLE,
        key -> new Put(Bytes.toBytes(key)).addColumn(FAMILY, QUALIFIER, Bytes.toBytes("put" + key)));
    hbase.bulkDelete(context.parallelize(List.of("2", "8"), 2), TABLE, key -> new Delete(Bytes.toBytes(key)), 10);
    Program.check("bulk put and delete", "1/a:q=put1 4/a:q=put4 7/a:q=put7", tables.cells(TABLE.toString()));
    Program.check("bulk get", List.of("put7", "none", "put1"), hbase.bulkGet(TABLE, 2,
        context.parallelize(List.of("7", "2", "1"), 1), key -> new Get(Bytes.toBytes(key)), SparkRdds::value)
        .collect());

    // Spark drops the splits of regions that have no size, and HBase counts only files.
    if (Program.ON_HBASE) {
      Program.check("HBase's RDD before a flush", List.of(), scan(hbase));
      tables.admin.flush(TABLE);
    }
    Program.check("an RDD", List.of("put1", "put4", "put7"), scan(hbase));
    Configuration input = HBaseConfiguration.create();
    input.set(TableInputFormat.INPUT_TABLE, TABLE.toString());
    input.set(TableInputFormat.SCAN_ROW_START, "2");
    Program.check("TableInputFormat", List.of("put4", "put7"), context
        .newAPIHadoopRDD(input, TableInputFormat.class, ImmutableBytesWritable.class, Result.class)
        .map(row -> value(row._2())).collect());

    hbase.bulkLoad(context.parallelize(List.of("9", "0", "4", "5"), 2), TABLE,
        key -> new Pair<>(new KeyFamilyQualifier(Bytes.toBytes(key), FAMILY, QUALIFIER), Bytes.toBytes("load" + key)),
        "hfiles", new HashMap<>(), false, HConstants.DEFAULT_MAX_FILE_SIZE);
    BulkLoadHFiles.create(HBaseConfiguration.create()).bulkLoad(TABLE, new Path("hfiles"));
    Program.check("bulk load", List.of("load0", "put1", "load4", "load5", "put7", "load9"), scan(hbase));
  }

  private static List<String> scan(JavaHBaseContext hbase) {
    return hbase.hbaseRDD(TABLE, new Scan(), row -> value(row._2())).collect();
  }

  private static String value(Result result) {
    return result.isEmpty() ? "none" : Bytes.toString(result.value());
  }
}
