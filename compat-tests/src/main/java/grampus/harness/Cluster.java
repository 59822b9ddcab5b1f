package grampus.harness;

import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Collectors;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.HConstants;
import org.apache.hadoop.hbase.HRegionLocation;
import org.apache.hadoop.hbase.ServerName;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.RegionLocator;

/** Grampus nodes that share a bucket and an etcd of their own. Closing it ends them all. */
public final class Cluster implements AutoCloseable {
  public final Etcd etcd;
  private final List<Server> nodes = new CopyOnWriteArrayList<>();

  /** With no node yet. It starts the etcd. */
  public Cluster(Etcd etcd) throws IOException {
    this.etcd = etcd.start();
  }

  /** The first node is the master. The arguments are those of {@code grampus serve}. */
  public static Cluster of(int count, String... arguments) throws IOException {
    Cluster cluster = new Cluster(new Etcd());
    for (int i = 0; i < count; i++) {
      cluster.add().arguments(arguments).start();
    }
    return cluster;
  }

  /** A new node, not yet started. */
  public Server add() {
    Server node = lone().environment("GRAMPUS_ETCD", etcd.url());
    nodes.add(node);
    return node;
  }

  /** A server of the same bucket that is not told of the etcd. Its caller closes it. */
  public Server lone() {
    return nodes.isEmpty() ? Server.bucket() : Server.bucket().data(nodes.get(0).data());
  }

  /** In the order of their adding. */
  public List<Server> nodes() {
    return nodes;
  }

  public Server node(ServerName name) {
    return nodes.stream().filter(node -> node.advertisedPort() == name.getPort()).findFirst().orElseThrow();
  }

  /** A new client configuration, with every node in its quorum. */
  public Configuration configuration() {
    Configuration configuration = nodes.get(0).configuration();
    configuration.set(HConstants.ZOOKEEPER_QUORUM, quorum(nodes));
    return configuration;
  }

  /** How many of the table's regions meta gives to each server. */
  public static Map<ServerName, Long> spread(Connection connection, TableName table) throws IOException {
    try (RegionLocator locator = connection.getRegionLocator(table)) {
      return locator.getAllRegionLocations().stream().filter(location -> location.getServerName() != null)
          .collect(Collectors.groupingBy(HRegionLocation::getServerName, TreeMap::new, Collectors.counting()));
    }
  }

  static String quorum(List<Server> nodes) {
    return nodes.stream().map(node -> Loopback.HOST + ":" + node.zookeeperPort()).collect(Collectors.joining(","));
  }

  @Override
  public void close() {
    nodes.forEach(Server::close);
    etcd.close();
  }
}
