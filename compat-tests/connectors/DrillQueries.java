import java.util.ArrayList;
import java.util.List;
import java.util.Properties;
import java.util.StringJoiner;
import org.apache.drill.common.config.DrillConfig;
import org.apache.drill.exec.client.DrillClient;
import org.apache.drill.exec.proto.UserBitShared.QueryType;
import org.apache.drill.exec.record.RecordBatchLoader;
import org.apache.drill.exec.record.VectorWrapper;
import org.apache.drill.exec.rpc.user.QueryDataBatch;
import org.apache.drill.exec.server.Drillbit;
import org.apache.drill.exec.server.RemoteServiceSet;
import org.apache.hadoop.hbase.HConstants;

/** Drill's storage plugin, in an embedded Drillbit. */
public final class DrillQueries {
  private final DrillClient client;

  private DrillQueries(String zookeeperPort) throws Exception {
    Properties settings = new Properties();
    String temporary = System.getProperty("java.io.tmpdir");
    for (String setting : List.of("rpc.bind_addr=" + Program.LOOPBACK, "http.enabled=false", "port_hunt=true",
        "sys.store.provider.local.write=false", "sys.store.provider.local.path=" + temporary,
        "udf.directory.root=" + temporary + "/udf")) {
      String[] parts = setting.split("=", 2);
      settings.put("drill.exec." + parts[0], parts[1]);
    }
    settings.put("drill.tmp-dir", temporary);
    DrillConfig configuration = DrillConfig.create(settings);
    RemoteServiceSet services = RemoteServiceSet.getLocalServiceSet();
    Drillbit drillbit = new Drillbit(configuration, services);
    drillbit.run();
    drillbit.getContext().getStorage().putJson("hbase", Manual.block("Drill", "json").replace("2181", zookeeperPort));
    client = new DrillClient(configuration, services.getCoordinator());
    client.connect();
  }

  public static void main(String[] arguments) {
    Program.run(() -> {
      // Drill patches Guava and protobuf as this class loads, which must be before HBase's client loads them.
      Class.forName(Drillbit.class.getName());
      Tables tables = new Tables();
      tables.create("books", "b3", "b6");
      tables.put("books", "b1/a:title=Emma", "b1/b:year=1815", "b2/a:title=Ulysses", "b2/b:year=1922",
          "b4/a:title=Dracula", "b4/b:year=1897", "b7/a:title=Beowulf", "b8/a:title=Kim", "b8/b:year=1901");
      new DrillQueries(tables.admin.getConfiguration().get(HConstants.ZOOKEEPER_CLIENT_PORT)).check();
    });
  }

  private void check() throws Exception {
    String keys = "SELECT CONVERT_FROM(row_key, 'UTF8') k FROM hbase.books t WHERE ";
    expect(Manual.statements("Drill").get(0), "Dracula,1897|Kim,1901|Ulysses,1922");
    expect("SELECT count(*) FROM hbase.books", "5");
    expect(keys + "t.a.title = 'Dracula'", "b4");
    expect(keys + "row_key LIKE '%7' OR row_key = 'b1' ORDER BY k", "b1|b7");
    expect(keys + "t.b.`year` IS NULL AND t.a.title IS NOT NULL", "b7");
    expect("SHOW TABLES IN hbase LIKE 'books'", "hbase,books");
  }

  /** Takes commas between columns, and bars between rows. */
  private void expect(String query, String expected) throws Exception {
    List<String> rows = new ArrayList<>();
    RecordBatchLoader loader = new RecordBatchLoader(client.getAllocator());
    for (QueryDataBatch batch : client.runQuery(QueryType.SQL, query)) {
      loader.load(batch.getHeader().getDef(), batch.getData());
      for (int row = 0; row < loader.getRecordCount(); row++) {
        StringJoiner columns = new StringJoiner(",");
        for (VectorWrapper<?> column : loader) {
          columns.add(String.valueOf(column.getValueVector().getAccessor().getObject(row)));
        }
        rows.add(columns.toString());
      }
    }
    Program.check(query, expected, String.join("|", rows));
  }
}
