import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.mapreduce.RowCounter;
import org.apache.hadoop.util.ToolRunner;

/** For KerberosTest. Like a task on YARN it has a file of tokens, and no ticket. */
public final class TokenJob {
  private TokenJob() {}

  public static void main(String[] arguments) {
    Program.run(() -> {
      for (String protection : new String[] {"authentication", "integrity", "privacy"}) {
        Program.check(protection, 0, ToolRunner.run(HBaseConfiguration.create(), new RowCounter(), new String[] {
          "-Dhbase.security.authentication=kerberos", "-Dhbase.rpc.protection=" + protection, "counted",
          "--expectedCount=200"}));
      }
    });
  }
}
