import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.regex.Pattern;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.rest.RESTServer;

/** The stock REST gateway, through curl. */
public final class RestGateway {
  private final int port = Program.freePort();

  private RestGateway() throws IOException {}

  public static void main(String[] arguments) {
    Program.run(() -> new RestGateway().check());
  }

  private void check() throws Exception {
    Configuration configuration = HBaseConfiguration.create();
    configuration.set("hbase.rest.host", Program.LOOPBACK);
    configuration.setInt("hbase.rest.port", port);
    configuration.setInt("hbase.rest.info.port", -1);
    Program.serve(port, () -> {
      RESTServer server = new RESTServer(configuration);
      server.run();
      server.join();
    });

    String answer = "";
    for (String command : Manual.commands("REST")) {
      answer = shell(command);
    }
    Program.check("the manual's get", "hello", answer);
    Tables tables = new Tables();
    Program.check("the manual's put", "row1/a:text=hello", tables.cells("pages"));

    tables.put("pages", "row2/a:text=two", "row3/a:text=three", "other/a:text=four");
    curl("-X DELETE", "pages/row2");
    Program.check("a scan by prefix", List.of("cm93MQ==", "cm93Mw=="), keys(curl("", "pages/row*")));
    Program.check("a multi-get", List.of("b3RoZXI=", "cm93Mw=="), keys(curl("", "pages/multiget?row=other&row=row3")));
    String scanner = curl("-X PUT -H 'Content-Type: text/xml' -d '<Scanner batch=\"2\"/>' -D -", "pages/scanner")
        .replaceFirst("(?s).*Location: http://[^/]+/(\\S+).*", "$1");
    Program.check("a scanner", List.of("b3RoZXI=", "cm93MQ=="), keys(curl("", scanner)));
    Program.check("its next batch", List.of("cm93Mw=="), keys(curl("", scanner)));

    curl("-X POST -H 'Content-Type: application/json' -d '{\"ColumnSchema\":[{\"name\":\"added\"}]}'", "pages/schema");
    contains("pages/schema", "\"name\":\"added\"");
    contains("", "\"name\":\"pages\"");
    contains("pages/regions", "\"name\":\"pages,,");
    contains("namespaces", "\"default\"");
    contains("version/cluster", "\"Version\":\"2.");
    contains("status/cluster", "\"DeadNodes\":[]");
    curl("-X DELETE", "pages/schema");
    Program.check("the table is left", false, tables.admin.tableExists(TableName.valueOf("pages")));
  }

  private void contains(String path, String part) throws Exception {
    String answer = curl("", path);
    Program.check(answer + " holds " + part, true, answer.contains(part));
  }

  /** In base 64. */
  private static List<String> keys(String json) {
    return Pattern.compile("\"key\":\"(.*?)\"").matcher(json).results().map(key -> key.group(1)).toList();
  }

  private String curl(String options, String path) throws Exception {
    return shell("curl -fsS -H 'Accept: application/json' " + options + " 'http://localhost:8080/" + path + "'");
  }

  private String shell(String command) throws Exception {
    ProcessBuilder builder = new ProcessBuilder("sh", "-c", command.replace("localhost:8080", "127.0.0.1:" + port));
    builder.environment().put("no_proxy", "*");
    Process process = builder.redirectError(ProcessBuilder.Redirect.INHERIT).start();
    String output = new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
    Program.check(command, 0, process.waitFor());
    return output;
  }
}
