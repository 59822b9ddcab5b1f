import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.CellUtil;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.filter.PrefixFilter;

/** Requests and checks in the part of hbase-client's API that is the same from 1.4 to 3.0. */
final class Stock {
  record ScanCase(String name, Scan scan, List<String> cells) {}

  final Configuration configuration = HBaseConfiguration.create();
  final TableName table;

  /** Takes the programs' arguments: ZOOKEEPER_PORT MASTER_PORT TABLE. */
  Stock(String[] arguments) {
    configuration.set("hbase.zookeeper.quorum", Expected.LOOPBACK);
    configuration.set("hbase.zookeeper.property.clientPort", arguments[0]);
    // 3.0 does not use ZooKeeper, and by default dials this machine's host name.
    configuration.set("hbase.client.bootstrap.servers", Expected.LOOPBACK + ":" + arguments[1]);
    table = TableName.valueOf(arguments[2]);
  }

  static Put put(int row) {
    return new Put(Expected.key(row))
        .addColumn(Expected.FAMILY_A, Expected.QUALIFIER, Expected.value(Expected.FAMILY_A, row))
        .addColumn(Expected.FAMILY_B, Expected.QUALIFIER, Expected.value(Expected.FAMILY_B, row));
  }

  static List<Put> putsAfterFirst() {
    return IntStream.range(1, Expected.ROWS).mapToObj(Stock::put).toList();
  }

  /** Each of these visits several regions, and the first needs several calls in each. */
  static List<ScanCase> scans() {
    return List.of(
        new ScanCase("full scan", new Scan().setCaching(4), Expected.cellsBetween(0, Expected.ROWS)),
        new ScanCase("range scan", new Scan().withStartRow(Expected.key(8)).withStopRow(Expected.key(22)),
            Expected.cellsBetween(8, 22)),
        new ScanCase("reversed scan", new Scan().withStartRow(Expected.key(21)).setReversed(true).setLimit(4),
            Expected.cells(21, 20, 19, 18)),
        new ScanCase("filtered scan", new Scan().setFilter(new PrefixFilter(Expected.bytes("row-1"))),
            Expected.cellsBetween(10, 20)));
  }

  static List<String> cells(Iterable<Result> results) {
    List<String> cells = new ArrayList<>();
    for (Result result : results) {
      for (Cell cell : result.isEmpty() ? List.<Cell>of() : result.listCells()) {
        cells.add(Expected.cell(CellUtil.cloneRow(cell), CellUtil.cloneFamily(cell), CellUtil.cloneQualifier(cell),
            CellUtil.cloneValue(cell)));
      }
    }
    return cells;
  }

  static List<String> cells(Result... results) {
    return cells(List.of(results));
  }
}
