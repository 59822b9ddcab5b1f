import java.io.ByteArrayInputStream;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.pig.ExecType;
import org.apache.pig.PigServer;
import org.apache.pig.backend.executionengine.ExecJob;

/** Pig's {@code HBaseStorage}, in local mode. */
public final class PigScripts {
  public static void main(String[] arguments) {
    Program.run(() -> {
      Tables tables = new Tables();
      tables.create("orders", "o3", "o6");
      tables.create("totals");
      tables.put("orders", "o1/a:customer=ada", "o1/a:amount=100", "o2/a:customer=ada", "o2/a:amount=5",
          "o4/a:customer=bob", "o4/a:amount=7", "o4/b:gift=yes", "o7/a:customer=ada", "o7/a:amount=30", "o7/b:rush=no");

      PigServer pig = new PigServer(ExecType.LOCAL, HBaseConfiguration.create());
      pig.setBatchOn();
      pig.registerScript(new ByteArrayInputStream(Manual.block("Pig", "pig").getBytes(StandardCharsets.UTF_8)));
      Program.check("the manual's script", List.of(ExecJob.JOB_STATUS.COMPLETED),
          pig.executeBatch().stream().map(ExecJob::getStatus).toList());
      Program.check("the totals stored", "ada/a:total=35 bob/a:total=7", tables.cells("totals"));

      pig = new PigServer(ExecType.LOCAL, HBaseConfiguration.create());
      pig.registerQuery("rows = LOAD 'hbase://orders' USING org.apache.pig.backend.hadoop.hbase.HBaseStorage("
          + "'a:cust* b:*', '-loadKey true -regex o[47]') AS (id:chararray, a:map[], b:map[]);");
      List<String> rows = new ArrayList<>();
      pig.openIterator("rows").forEachRemaining(row -> rows.add(row.toString()));
      rows.sort(null);
      Program.check("prefixes, families and a regex",
          List.of("(o4,[customer#bob],[gift#yes])", "(o7,[customer#ada],[rush#no])"), rows);
    });
  }
}
