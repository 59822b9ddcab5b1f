package example;

import java.io.IOException;
import java.util.Objects;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;
import org.junit.jupiter.api.extension.AfterAllCallback;
import org.junit.jupiter.api.extension.BeforeAllCallback;
import org.junit.jupiter.api.extension.ExtensionContext;

/** An empty HBase for one test class, with the methods of {@code HBaseTestingUtility} that tests mostly use. */
public final class GrampusExtension implements BeforeAllCallback, AfterAllCallback {
  private Process server;
  private Configuration configuration;
  private Connection connection;
  /** JUnit also calls back for each {@code @Nested} class. */
  private int depth;

  @Override
  public void beforeAll(ExtensionContext context) throws IOException {
    if (depth++ > 0) {
      return;
    }
    String binary = Objects.requireNonNullElse(System.getenv("GRAMPUS_BINARY"), "grampus");
    server = new ProcessBuilder(binary, "serve", "--data", "memory:", "--memory", "1GiB", "--zookeeper-port", "0",
        "--rpc-port", "0", "--http-port", "0", "--json", "--until-input-ends")
        .redirectError(ProcessBuilder.Redirect.INHERIT).start();
    configuration = HBaseConfiguration.create();
    String greeting = Objects.requireNonNullElse(server.inputReader().readLine(), "");
    Matcher address = Pattern.compile("\"address\":\"(.*?)\"").matcher(greeting);
    if (!address.find()) {
      throw new IOException(binary + " has not started. It says why on standard error");
    }
    configuration.set("hbase.zookeeper.quorum", address.group(1));
    // Clients from 2.5 on can do without ZooKeeper, whose client is slow to load. Leave these out for older ones.
    configuration.set("hbase.client.registry.impl", "org.apache.hadoop.hbase.client.RpcConnectionRegistry");
    configuration.set("hbase.client.bootstrap.servers", address.group(1));
    connection = ConnectionFactory.createConnection(configuration);
  }

  @Override
  public void afterAll(ExtensionContext context) throws IOException {
    if (--depth == 0 && server != null) {
      try {
        if (connection != null) {
          connection.close();
        }
      } finally {
        server.destroy();
      }
    }
  }

  /** For code under test that connects by itself. */
  public Configuration getConfiguration() {
    return configuration;
  }

  public Connection getConnection() {
    return connection;
  }

  public Table createTable(String name, String... families) throws IOException {
    try (Admin admin = connection.getAdmin()) {
      admin.createTable(TableDescriptorBuilder.newBuilder(TableName.valueOf(name))
          .setColumnFamilies(Stream.of(families).map(ColumnFamilyDescriptorBuilder::of).toList()).build());
    }
    return connection.getTable(TableName.valueOf(name));
  }
}
