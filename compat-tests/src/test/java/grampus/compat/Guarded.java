package grampus.compat;

import grampus.harness.Plugins;
import grampus.harness.Server;
import grampus.harness.Server.Kind;
import java.io.IOException;
import java.nio.file.Files;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.security.User;
import org.apache.hadoop.hbase.security.access.AccessControlClient;
import org.apache.hadoop.hbase.security.access.AccessController;
import org.apache.hadoop.security.UserGroupInformation;

/** A server with access control and quotas on, and a connection for each user. The fixture's is a superuser's. */
final class Guarded {
  private static final Map<Kind, Guarded> SHARED = new EnumMap<>(Kind.class);
  private static final String GROUPS_KEY = "hadoop.user.group.static.mapping.overrides";
  private static final String GROUPS = "deputy=bosses;member=team,other";

  final Fixture hbase;
  private final Map<String, Connection> connections = new HashMap<>();

  private Guarded(Server server) throws IOException {
    hbase = new Fixture(server);
  }

  /** It stays open until the JVM ends. */
  static Guarded shared(Kind kind) throws Exception {
    if (!SHARED.containsKey(kind)) {
      SHARED.put(kind, new Guarded(start(server(kind))));
    }
    return SHARED.get(kind);
  }

  /** Both kinds get the same settings. The others only hurry HBase's chores. */
  static Server server(Kind kind) throws IOException {
    Server server = Server.of(kind).setting("hbase.security.authorization", true)
        .setting("hbase.security.exec.permission.checks", true).setting("hbase.superuser", "boss,@bosses")
        .setting("hbase.quota.enabled", true).setting(GROUPS_KEY, GROUPS);
    for (String host : List.of("master", "region", "regionserver")) {
      server.setting("hbase.coprocessor." + host + ".classes", AccessController.class.getName());
    }
    if (kind == Kind.HBASE) {
      for (String chore : List.of("master.quotas.observer", "master.quotas.snapshot",
          "regionserver.quotas.fs.utilization", "regionserver.quotas.policy.refresher",
          "regionserver.quotas.region.size.reporting")) {
        server.setting("hbase." + chore + ".chore.period", 300).setting("hbase." + chore + ".chore.delay", 300);
      }
      // Hadoop reads the groups from its own file.
      Files.writeString(Files.createDirectories(server.scratch("hadoop")).resolve("core-site.xml"),
          "<configuration><property><name>%s</name><value>%s</value></property></configuration>"
              .formatted(GROUPS_KEY, GROUPS));
      server.setting("hbase.quota.refresh.period", 200)
          .environment("EXTRA_CLASSPATH", Plugins.classPath() + ":" + server.scratch("hadoop"));
    }
    return server;
  }

  /** HBase creates its table of rights after it has begun to serve. */
  static Server start(Server server) throws Exception {
    try (Fixture hbase = new Fixture(server.start())) {
      Admins.await(true, () -> hbase.admin.tableExists(AccessControlClient.ACL_TABLE_NAME)
          && AccessControlClient.isAccessControllerRunning(hbase.connection));
    }
    return server;
  }

  Connection as(String user) throws IOException {
    if (!connections.containsKey(user)) {
      connections.put(user, connect(hbase, user));
    }
    return connections.get(user);
  }

  /** The caller closes it. */
  static Connection connect(Fixture hbase, String user, String... settings) throws IOException {
    var configuration = hbase.configuration(settings);
    // Without ZooKeeper, a connection takes a few milliseconds.
    configuration.set("hbase.client.registry.impl", "org.apache.hadoop.hbase.client.RpcConnectionRegistry");
    configuration.set("hbase.client.bootstrap.servers", "127.0.0.1:" + hbase.server.rpcPort());
    return ConnectionFactory.createConnection(configuration, User.create(UserGroupInformation.createRemoteUser(user)));
  }
}
