import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.thrift.ThriftServer;
import org.apache.hadoop.hbase.thrift.generated.BatchMutation;
import org.apache.hadoop.hbase.thrift.generated.ColumnDescriptor;
import org.apache.hadoop.hbase.thrift.generated.Hbase;
import org.apache.hadoop.hbase.thrift.generated.Mutation;
import org.apache.hadoop.hbase.thrift.generated.TRowResult;
import org.apache.hadoop.hbase.thrift.generated.TScan;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hadoop.util.ToolRunner;
import org.apache.thrift.TException;
import org.apache.thrift.protocol.TBinaryProtocol;
import org.apache.thrift.transport.TSocket;

/** The stock Thrift gateway, and its generated client. */
public final class ThriftGateway {
  private static final ByteBuffer TABLE = bytes("thrift");
  private static final Map<ByteBuffer, ByteBuffer> NONE = Map.of();

  public static void main(String[] arguments) {
    Program.run(() -> {
      int port = Program.freePort();
      String[] options = Manual.commands("Thrift").get(0).replace("hbase thrift start ", "")
          .replace("9090", "" + port).concat(" --infoport -1").split(" ");
      Program.serve(port, () -> ToolRunner.run(new ThriftServer(HBaseConfiguration.create()), options));
      TSocket socket = new TSocket(Program.LOOPBACK, port);
      socket.open();
      check(new Hbase.Client(new TBinaryProtocol(socket)));
    });
  }

  private static void check(Hbase.Client client) throws Exception {
    client.createTable(TABLE, List.of(new ColumnDescriptor().setName(bytes("a:")).setMaxVersions(2)));
    Program.check("the table is listed", true, client.getTableNames().contains(TABLE));
    Program.check("its versions", 2, client.getColumnDescriptors(TABLE).get(bytes("a:")).maxVersions);
    Program.check("its regions", 1, client.getTableRegions(TABLE).size());

    client.mutateRows(TABLE, List.of("r1", "r2", "r3", "r4").stream()
        .map(row -> new BatchMutation(bytes(row), List.of(put("in " + row)))).toList(), NONE);
    client.deleteAllRow(TABLE, bytes("r2"), NONE);
    Program.check("a check that holds", true,
        client.checkAndPut(TABLE, bytes("r3"), bytes("a:q"), bytes("in r3"), put("swapped"), NONE));
    Program.check("a check that fails", false,
        client.checkAndPut(TABLE, bytes("r4"), bytes("a:q"), bytes("other"), put("swapped"), NONE));
    Program.check("a get", List.of("r1=in r1"), describe(client.getRow(TABLE, bytes("r1"), NONE)));
    Program.check("a scan", List.of("r1=in r1", "r3=swapped", "r4=in r4"), scan(client, new TScan()));
    Program.check("a reversed scan under a filter", List.of("r4=in r4", "r1=in r1"),
        scan(client, new TScan().setReversed(true).setFilterString(bytes("RowFilter(!=, 'binary:r3')"))));
    client.atomicIncrement(TABLE, bytes("counter"), bytes("a:n"), 40);
    Program.check("a counter", 42L, client.atomicIncrement(TABLE, bytes("counter"), bytes("a:n"), 2));

    client.disableTable(TABLE);
    Program.check("the table is enabled", false, client.isTableEnabled(TABLE));
    client.deleteTable(TABLE);
    Program.check("the table is still listed", false, client.getTableNames().contains(TABLE));
  }

  private static List<String> scan(Hbase.Client client, TScan scan) throws TException {
    int scanner = client.scannerOpenWithScan(TABLE, scan, NONE);
    List<String> rows = describe(client.scannerGetList(scanner, 100));
    client.scannerClose(scanner);
    return rows;
  }

  private static List<String> describe(List<TRowResult> results) {
    List<String> cells = new ArrayList<>();
    results.forEach(result -> result.columns.values()
        .forEach(cell -> cells.add(Bytes.toString(result.getRow()) + "=" + Bytes.toString(cell.getValue()))));
    return cells;
  }

  private static Mutation put(String value) {
    return new Mutation().setColumn(bytes("a:q")).setValue(bytes(value));
  }

  private static ByteBuffer bytes(String text) {
    return ByteBuffer.wrap(Bytes.toBytes(text));
  }
}
