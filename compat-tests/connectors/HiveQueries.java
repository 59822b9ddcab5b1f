import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hive.conf.HiveConf;
import org.apache.hadoop.hive.ql.DriverFactory;
import org.apache.hadoop.hive.ql.IDriver;
import org.apache.hadoop.hive.ql.metadata.Hive;
import org.apache.hadoop.hive.ql.processors.CommandProcessorResponse;
import org.apache.hadoop.hive.ql.session.SessionState;

/** Hive's {@code HBaseStorageHandler}, with an embedded metastore and local jobs. */
public final class HiveQueries {
  private static final String STORED = " STORED BY 'org.apache.hadoop.hive.hbase.HBaseStorageHandler' ";

  private final Tables tables = new Tables();
  private final HiveConf configuration = new HiveConf(HBaseConfiguration.create(), HiveConf.class);
  private final IDriver driver;

  private HiveQueries() throws IOException {
    for (String folder : new String[] {"hive.metastore.warehouse.dir", "hive.exec.scratchdir"}) {
      configuration.set(folder, new File(folder).toURI().toString());
    }
    for (String setting : new String[] {"datanucleus.schema.autoCreateAll=true",
        "javax.jdo.option.ConnectionURL=jdbc:derby:memory:metastore;create=true",
        "hive.metastore.schema.verification=false", "hive.stats.autogather=false", "hive.auto.convert.join=false",
        "hive.exec.counters.pull.interval=50"}) {
      String[] parts = setting.split("=", 2);
      configuration.set(parts[0], parts[1]);
    }
    SessionState.start(configuration);
    driver = DriverFactory.newDriver(configuration);
  }

  public static void main(String[] arguments) {
    Program.run(() -> new HiveQueries().check());
  }

  private void check() throws Exception {
    String rows = "";
    for (String statement : Manual.statements("Hive")) {
      rows = query(statement);
    }
    Program.check("the manual's query", "lyon,520|oslo,700", rows);
    Program.check("a managed table's cells", "bern/a:people=130 lyon/a:people=520 oslo/a:people=700 rome/a:people=2800",
        tables.cells("cities"));

    tables.create("visits", "v3", "v6");
    tables.put("visits", "v1/a:city=oslo", "v1/b:x=1", "v1/b:y=2", "v3/a:city=rome", "v5/a:city=oslo", "v5/b:z=3",
        "v7/a:city=kyiv", "v8/b:x=4");
    query("CREATE EXTERNAL TABLE visits (id string, city string, tags map<string, int>)" + STORED
        + "WITH SERDEPROPERTIES ('hbase.columns.mapping' = ':key,a:city,b:')");
    expect("SELECT * FROM visits",
        "v1,oslo,{\"x\":1,\"y\":2}|v3,rome,{}|v5,oslo,{\"z\":3}|v7,kyiv,{}|v8,NULL,{\"x\":4}");
    expect("SELECT city FROM visits WHERE id = 'v3'", "rome");
    expect("SELECT id FROM visits WHERE id > 'v1' AND id <= 'v7'", "v3|v5|v7");
    expect("SELECT count(*) FROM visits", "5");
    expect("SELECT sum(tags['x']) FROM visits", "5");
    expect("SELECT v.id, c.people FROM visits v JOIN cities c ON v.city = c.name ORDER BY v.id",
        "v1,700|v3,2800|v5,700");
    query("INSERT INTO visits SELECT concat('w', name), name, map('k', people) FROM cities WHERE name < 'c'");
    Program.check("a map inserted", true, tables.cells("visits").endsWith("wbern/a:city=bern wbern/b:k=130"));
    snapshot();

    query("DROP TABLE cities");
    query("DROP TABLE visits");
    Program.check("a managed table outlives DROP", false, tables.admin.tableExists(TableName.valueOf("cities")));
    Program.check("an external table outlives DROP", true, tables.admin.tableExists(TableName.valueOf("visits")));
  }

  /** Hive reads the files itself: those of HBase's root, or those that {@code grampus export} wrote. */
  private void snapshot() throws Exception {
    tables.admin.snapshot("cities_1", TableName.valueOf("cities"));
    tables.put("cities", "later/a:people=1");
    File root = new File(System.getenv("SERVER_DATA"), "root");
    if (!Program.ON_HBASE) {
      root = new File("exported").getAbsoluteFile();
      String command = Manual.commands("Reading a snapshot").get(0).replace("grampus", "\"$GRAMPUS_BINARY\"")
          .replace("/data/exported", "exported").replace("localhost:16000", System.getenv("SERVER_ADDRESS"));
      Program.check(command, 0, new ProcessBuilder("sh", "-c", command).inheritIO().start().waitFor());
    }
    String rows = "";
    for (String statement : Manual.statements("Reading a snapshot")) {
      rows = query(statement.replace("/data/exported", root.getPath())
          .replace("/data/restored", Files.createTempDirectory("restored").toString()));
    }
    Program.check("a snapshot", "4,4150", rows);
  }

  private void expect(String statement, String rows) throws Exception {
    Program.check(statement, rows, query(statement));
  }

  /** With commas between columns, and bars between rows. */
  private String query(String statement) throws Exception {
    if (statement.startsWith("SET ")) {
      String[] parts = statement.substring("SET ".length()).split("=", 2);
      configuration.set(parts[0], parts[1]);
      // An embedded Hive keeps a copy of its own.
      Hive.get().getConf().set(parts[0], parts[1]);
      return "";
    }
    CommandProcessorResponse response = driver.run(statement);
    if (response.getResponseCode() != 0) {
      throw new IOException(statement + ": " + response.getErrorMessage(), response.getException());
    }
    List<String> rows = new ArrayList<>();
    driver.getResults(rows);
    driver.close();
    return String.join("|", rows).replace('\t', ',');
  }
}
