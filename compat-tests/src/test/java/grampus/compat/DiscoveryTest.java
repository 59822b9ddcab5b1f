package grampus.compat;

import static grampus.compat.Cells.put;
import static grampus.compat.Cells.read;
import static grampus.compat.Cells.results;
import static grampus.compat.Fixture.schema;
import static org.apache.hadoop.hbase.HConstants.CATALOG_FAMILY;
import static org.apache.hadoop.hbase.util.Bytes.toBytes;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.hbase.CompareOperator;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.RegionInfo;
import org.apache.hadoop.hbase.client.RegionLocator;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.filter.SingleColumnValueFilter;
import org.apache.hadoop.hbase.util.Bytes;

/** How a client finds the cluster and its regions: the three registries, and hbase:meta. */
class DiscoveryTest {
  private static final String REGISTRY = "hbase.client.registry.impl=org.apache.hadoop.hbase.client.";

  @OnEveryServer
  void findsTheClusterThroughZooKeeper(Fixture hbase) throws IOException {
    assertFindsCluster(hbase, REGISTRY + "ZKConnectionRegistry");
  }

  @OnEveryServer
  void findsTheClusterThroughTheRpcRegistry(Fixture hbase) throws IOException {
    assertFindsCluster(hbase, REGISTRY + "RpcConnectionRegistry",
        "hbase.client.bootstrap.servers=127.0.0.1:" + hbase.server.rpcPort());
  }

  @OnEveryServer
  void findsTheClusterThroughTheMasterRegistry(Fixture hbase) throws IOException {
    assertFindsCluster(hbase, REGISTRY + "MasterRegistry", "hbase.masters=127.0.0.1:" + hbase.server.masterPort());
  }

  @OnEveryServer
  void metaDescribesEachRegionAndTheTablesState(Fixture hbase) throws Exception {
    TableName name = hbase.create(schema("f"), "m").getName();
    Table meta = hbase.connection.getTable(TableName.META_TABLE_NAME);
    List<Result> rows = results(meta, regionsOf(name));

    assertEquals(2, rows.size());
    for (Result row : rows) {
      RegionInfo region = RegionInfo.parseFrom(row.getValue(CATALOG_FAMILY, toBytes("regioninfo")));
      assertArrayEquals(region.getRegionName(), row.getRow());
      assertEquals(List.of("regioninfo", "seqnumDuringOpen", "server", "serverstartcode", "sn", "state"),
          row.getFamilyMap(CATALOG_FAMILY).keySet().stream().map(Bytes::toString).toList());
      String address = Bytes.toString(row.getValue(CATALOG_FAMILY, toBytes("server")));
      assertTrue(hbase.server.rpcPorts().stream().anyMatch(port -> address.endsWith(":" + port)), address);
      assertEquals("OPEN", Bytes.toString(row.getValue(CATALOG_FAMILY, toBytes("state"))));
    }
    assertEquals("table:state=\\x08\\x00", read(meta, name.toString()));
    hbase.admin.disableTable(name);
    assertEquals("table:state=\\x08\\x01", read(meta, name.toString()));
    assertEquals(2, results(meta, regionsOf(name).setFilter(new SingleColumnValueFilter(
        CATALOG_FAMILY, toBytes("state"), CompareOperator.EQUAL, toBytes("CLOSED")))).size());
  }

  @OnEveryServer
  void metaOrdersRegionsByStartKeyAndNotByItsOwnRowBytes(Fixture hbase) throws IOException {
    // As bytes, "t,a!,<id>" would come before "t,a,<id>".
    List<String> startKeys = List.of("", "a", "a!", "a,", "a,0", "a0");
    TableName name = hbase.create(schema("f"), startKeys.stream().skip(1).toArray(String[]::new)).getName();
    List<String> listed = new ArrayList<>();
    for (Result row : results(hbase.connection.getTable(TableName.META_TABLE_NAME), regionsOf(name))) {
      listed.add(Bytes.toString(RegionInfo.getStartKey(row.getRow())));
    }
    assertEquals(startKeys, listed);

    RegionLocator locator = hbase.connection.getRegionLocator(name);
    for (String key : startKeys) {
      assertEquals(key, Bytes.toString(locator.getRegionLocation(toBytes(key + " "), true).getRegion().getStartKey()));
    }
  }

  private static Scan regionsOf(TableName table) {
    return new Scan().withStartRow(toBytes(table + ",,")).withStopRow(toBytes(table + " ,,"));
  }

  private static void assertFindsCluster(Fixture hbase, String... settings) throws IOException {
    try (Fixture found = new Fixture(hbase.server, settings)) {
      assertEquals(hbase.connection.getClusterId(), found.connection.getClusterId());
      Table table = found.create(schema("f"));
      table.put(put("r", "f:q=v"));
      assertEquals("f:q=v", read(table, "r"));
    }
  }
}
