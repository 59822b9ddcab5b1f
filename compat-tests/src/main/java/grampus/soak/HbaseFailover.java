package grampus.soak;

import grampus.harness.Server;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.hbase.ServerName;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;

/** {@link Failover} on real HBase: ZooKeeper, a master and three region servers, on one local directory. */
final class HbaseFailover {
  private static final TableName TABLE = TableName.valueOf("failover");

  private HbaseFailover() {}

  static void run(Soak.Options options, Verdict verdict) throws IOException, InterruptedException {
    Verdict.note("with default timeouts: %.1f s", secondsToFailOver());
    Verdict.note("with a session of 4 s: %.1f s",
        secondsToFailOver("zookeeper.session.timeout=4000", "hbase.zookeeper.property.tickTime=1000"));
  }

  private static double secondsToFailOver(String... settings) throws IOException, InterruptedException {
    List<Server> servers = new ArrayList<>();
    try {
      for (String role : List.of("master.HMaster", "zookeeper.HQuorumPeer", "regionserver.HRegionServer",
          "regionserver.HRegionServer", "regionserver.HRegionServer")) {
        Server server = servers.isEmpty() ? Server.hbase(settings) : servers.get(0).besideHbase(settings);
        servers.add(server.environment("HBASE_MAIN", role).setting("hbase.cluster.distributed", true)
            .setting("hbase.master.wait.on.regionservers.mintostart", 3)
            .setting("hbase.master.wait.on.regionservers.maxtostart", 3));
      }
      for (Server server : servers.subList(1, servers.size())) {
        server.launch();
      }
      try (Connection connection = ConnectionFactory.createConnection(servers.get(0).start().configuration());
          Admin admin = connection.getAdmin()) {
        int regions = 3 * Failover.REGIONS_PER_NODE;
        Subject.createSplit(admin, TABLE, regions, regions * Failover.ROWS_PER_REGION);
        ServerName meta = connection.getRegionLocator(TableName.META_TABLE_NAME).getRegionLocation(new byte[0])
            .getServerName();
        ServerName victim = admin.getRegionServers().stream().filter(name -> !name.equals(meta)).findAny().get();
        Server process = servers.stream().filter(server -> server.rpcPort() == victim.getPort()).findAny().get();
        return Failover.secondsUntilWritten(connection, TABLE, Failover.fill(connection, TABLE, victim), process::kill);
      }
    } finally {
      servers.forEach(Server::kill);
      servers.forEach(Server::close);
    }
  }
}
