import java.io.IOException;
import java.lang.reflect.Constructor;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.client.Delete;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.tool.BulkLoadHFilesTool;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;

/** HBase's own tools, as local jobs. */
public final class MapReduceTools {
  private static final int ROWS = 300;
  private static final String TOOLS = "hbase org.apache.hadoop.hbase.mapreduce.";

  private final Tables tables = new Tables();

  private MapReduceTools() throws IOException {}

  public static void main(String[] arguments) {
    Program.run(() -> new MapReduceTools().check());
  }

  private void check() throws Exception {
    Files.write(Path.of("users.tsv"),
        IntStream.range(0, ROWS).mapToObj(row -> "u%03d\tname%d\t%d".formatted(row, row, row % 90)).toList());
    String imported = IntStream.range(0, ROWS)
        .mapToObj(row -> "u%03d/a:name=name%d u%03d/b:age=%d".formatted(row, row, row, row % 90))
        .collect(Collectors.joining(" "));
    tables.create("users", "u100", "u200");
    tables.create("loaded", "u050", "u250");
    tables.create("copied", "u150");
    tables.create("restored");

    runAll("Loading");
    Program.check("ImportTsv", imported, tables.cells("users"));
    Program.check("a wrong count fails", true, run(TOOLS + "RowCounter users --expectedCount=299") != 0);
    Program.check("RowCounter over a range", 0, run(TOOLS + "RowCounter users --range=u090,u210 --expectedCount=120"));

    tables.put("users", "u007/a:name=renamed");
    tables.get("users").delete(new Delete(Bytes.toBytes("u222")));
    runAll("Copying");
    Program.check("CopyTable", versions("users", false), versions("copied", false));
    Program.check("Export and Import", versions("users", true), versions("restored", true));
    // One more version, and a marker in each family.
    Program.check("the cells imported", 2 * ROWS + 3, versions("restored", true).size());

    tables.put("copied", "u010/b:age=wrong", "u999/a:name=extra");
    tables.put("users", "u160/a:city=new");
    runAll("Comparing");
    Program.check("HashTable and SyncTable", tables.cells("users"), tables.cells("copied"));
    Program.check("the cells synchronized", 2 * ROWS - 1, tables.scan("copied", new Scan()).size());

    runAll("Bulk loading");
    Program.check("completebulkload", imported, tables.cells("loaded"));
  }

  private List<String> versions(String table, boolean isRaw) throws IOException {
    return tables.scan(table, new Scan().readAllVersions().setRaw(isRaw)).stream()
        .map(cell -> Tables.describe(cell) + "@" + cell.getTimestamp() + " " + cell.getType()).toList();
  }

  private static void runAll(String heading) throws Exception {
    for (String command : Manual.commands(heading)) {
      Program.check(command, 0, run(command));
    }
  }

  /** Does what the {@code hbase} script would, but in this JVM. */
  private static int run(String command) throws Exception {
    String[] words = command.split(" +");
    Configuration configuration = HBaseConfiguration.create();
    Class<?> type = words[1].equals("completebulkload") ? BulkLoadHFilesTool.class : Class.forName(words[1]);
    Constructor<?> constructor = type.getConstructors()[0];
    Tool tool = (Tool) (constructor.getParameterCount() == 0 ? constructor.newInstance()
        : constructor.newInstance(configuration));
    return ToolRunner.run(configuration, tool, Arrays.copyOfRange(words, 2, words.length));
  }
}
