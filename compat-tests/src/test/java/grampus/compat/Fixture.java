package grampus.compat;

import grampus.harness.Cluster;
import grampus.harness.Server;
import grampus.harness.Server.Kind;
import java.io.IOException;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.HConstants;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.client.TableDescriptor;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;
import org.apache.hadoop.hbase.ipc.RpcClient;
import org.apache.hadoop.hbase.util.Bytes;

/** A stock client's connection to a running server. Tests share servers, so each makes tables with new names. */
final class Fixture implements AutoCloseable {
  private static final Map<Kind, Fixture> SHARED = new EnumMap<>(Kind.class);
  private static final AtomicInteger NAMES = new AtomicInteger();

  final Server server;
  final Connection connection;
  final Admin admin;
  private final Supplier<Configuration> defaults;

  /** The settings are the client's, each {@code key=value}. */
  Fixture(Server server, String... settings) throws IOException {
    this(server, server::configuration, settings);
  }

  /** Its {@link #server} is the first node. */
  Fixture(Cluster cluster, String... settings) throws IOException {
    this(cluster.nodes().get(0), cluster::configuration, settings);
  }

  private Fixture(Server server, Supplier<Configuration> defaults, String... settings) throws IOException {
    this.server = server;
    this.defaults = defaults;
    connection = ConnectionFactory.createConnection(configuration(settings));
    admin = connection.getAdmin();
  }

  /** It also does without ZooKeeper, whose client is slow to give up. */
  static Fixture withoutRetries(Server server) throws IOException {
    return new Fixture(server, "hbase.client.retries.number=0",
        "hbase.client.registry.impl=org.apache.hadoop.hbase.client.RpcConnectionRegistry",
        "hbase.client.bootstrap.servers=127.0.0.1:" + server.rpcPort());
  }

  static Stream<Kind> kinds() {
    return Stream.of(System.getProperty("grampus.servers", "directory,bucket").split(","))
        .map(name -> Kind.valueOf(name.toUpperCase(Locale.ROOT)));
  }

  /** The arguments of {@link OnEveryServer}, which stay open until the JVM ends. */
  static List<Fixture> shared() throws IOException {
    List<Fixture> fixtures = new ArrayList<>();
    for (Kind kind : kinds().toList()) {
      if (!SHARED.containsKey(kind)) {
        SHARED.put(kind, new Fixture(Server.shared(kind)));
      }
      fixtures.add(SHARED.get(kind));
    }
    return fixtures;
  }

  static String newName() {
    return "compat" + NAMES.incrementAndGet();
  }

  /** A table with a new name and one family, of default settings, for each letter. */
  static TableDescriptorBuilder schema(String families) {
    return schema(TableName.valueOf(newName()), families);
  }

  static TableDescriptorBuilder schema(TableName name, String families) {
    return TableDescriptorBuilder.newBuilder(name)
        .setColumnFamilies(Stream.of(families.split("")).map(ColumnFamilyDescriptorBuilder::of).toList());
  }

  Table create(TableDescriptorBuilder schema, String... splitKeys) throws IOException {
    TableDescriptor descriptor = schema.build();
    admin.createTable(descriptor, splitKeys.length == 0 ? null : Bytes.toByteArrays(splitKeys));
    return connection.getTable(descriptor.getTableName());
  }

  Configuration configuration(String... settings) {
    Configuration configuration = defaults.get();
    // Retries and polls come ten times sooner than by default.
    configuration.setInt(HConstants.HBASE_CLIENT_PAUSE, 10);
    configuration.setInt(RpcClient.FAILED_SERVER_EXPIRY_KEY, 10);
    for (String setting : settings) {
      String[] parts = setting.split("=", 2);
      configuration.set(parts[0], parts[1]);
    }
    return configuration;
  }

  @Override
  public void close() throws IOException {
    connection.close();
  }

  @Override
  public String toString() {
    return server.toString();
  }
}
