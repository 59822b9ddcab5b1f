import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.CellUtil;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.mapreduce.TableInputFormat;
import org.apache.hadoop.hbase.mapreduce.TableMapReduceUtil;
import org.apache.hadoop.hbase.mapreduce.TableSnapshotInputFormat;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hadoop.mapreduce.InputSplit;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.TaskAttemptID;
import org.apache.hadoop.mapreduce.task.TaskAttemptContextImpl;

/** Prints every version in a snapshot as a job's mappers would get it. Arguments: root, snapshot, scratch folder. */
final class ReadSnapshot {
  private ReadSnapshot() {}

  public static void main(String[] arguments) throws Exception {
    Job job = Job.getInstance(HBaseConfiguration.create());
    job.getConfiguration().set("hbase.rootdir", arguments[0]);
    job.getConfiguration()
        .set(TableInputFormat.SCAN, TableMapReduceUtil.convertScanToString(new Scan().readAllVersions()));
    TableSnapshotInputFormat.setInput(job, arguments[1], new Path(arguments[2]));
    TableSnapshotInputFormat format = new TableSnapshotInputFormat();
    var context = new TaskAttemptContextImpl(job.getConfiguration(), new TaskAttemptID());
    for (InputSplit split : format.getSplits(job)) {
      try (var reader = format.createRecordReader(split, context)) {
        reader.initialize(split, context);
        while (reader.nextKeyValue()) {
          for (Cell cell : reader.getCurrentValue().rawCells()) {
            System.out.printf("cell %s %s:%s@%d=%s%n", Bytes.toStringBinary(CellUtil.cloneRow(cell)),
                Bytes.toString(CellUtil.cloneFamily(cell)), Bytes.toString(CellUtil.cloneQualifier(cell)),
                cell.getTimestamp(), Bytes.toString(CellUtil.cloneValue(cell)));
          }
        }
      }
    }
    System.exit(0);
  }
}
