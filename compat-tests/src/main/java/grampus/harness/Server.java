package grampus.harness;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.HConstants;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;

/**
 * A Grampus or real HBase process on loopback, with ports and a temporary folder of its own. It can be started any
 * number of times on the same ports and data. Closing it, or the end of the JVM, kills it and deletes the folder.
 */
public final class Server implements AutoCloseable {
  /** What answers the client: Grampus on a directory, on a MinIO bucket, or with two more nodes; or real HBase. */
  public enum Kind {
    DIRECTORY, BUCKET, CLUSTER, HBASE;

    @Override
    public String toString() {
      return name().toLowerCase(Locale.ROOT);
    }
  }

  private static final String WAL_PUTS_PER_SECOND = "GRAMPUS_WAL_PUTS_PER_SECOND";
  private static final Map<Kind, Server> SHARED = new EnumMap<>(Kind.class);

  private final Kind kind;
  private final Path folder;
  private final List<String> arguments = new ArrayList<>();
  private final Map<String, String> environment = new HashMap<>();
  private final Map<String, String> clientSettings = new HashMap<>();
  /** ZooKeeper's port. The next two are HTTP and RPC, or HBase's master and region server. */
  private final int firstPort = Loopback.freePorts(3);
  /** A cluster's other nodes. They start after this one first has, and run until it is closed. */
  private final List<Server> peers = new ArrayList<>();
  private int advertisedPort = rpcPort();
  private List<String> launcher = List.of();
  private String data;
  private volatile Child child;

  private Server(Kind kind) {
    this.kind = kind;
    folder = Checkout.newFolder(kind.toString());
    data = folder.resolve("data").toString();
    if (kind == Kind.CLUSTER) {
      environment.put("GRAMPUS_ETCD", Etcd.shared().url());
    }
    if (isOnBucket()) {
      data = "s3://" + Minio.BUCKET + "/" + folder.getFileName();
      environment.putAll(Minio.shared().clientEnvironment());
      // MinIO answers so soon that the default ceiling would set the pace of every test.
      environment.put(WAL_PUTS_PER_SECOND, "1000");
    }
    if (kind == Kind.HBASE) {
      Plugins.install(this);
    }
    Runtime.getRuntime().addShutdownHook(new Thread(this::close));
  }

  /** An unstarted server. The arguments are those of {@code grampus serve}, or HBase's {@code key=value} settings. */
  public static Server of(Kind kind, String... arguments) {
    return new Server(kind).arguments(arguments);
  }

  public static Server directory(String... serveArguments) {
    return of(Kind.DIRECTORY, serveArguments);
  }

  public static Server bucket(String... serveArguments) {
    return of(Kind.BUCKET, serveArguments);
  }

  public static Server hbase(String... settings) {
    return of(Kind.HBASE, settings);
  }

  /** Another unstarted process of this HBase, with the same root and ZooKeeper. */
  public Server besideHbase(String... settings) {
    return hbase(settings).setting(HConstants.HBASE_DIR, "file://" + data + "/root")
        .setting(HConstants.ZOOKEEPER_CLIENT_PORT, zookeeperPort())
        .setting("hbase.zookeeper.property.clientPortAddress", Loopback.HOST);
  }

  /** This JVM's one started server of a kind, with default settings. Callers must not stop or close it. */
  public static synchronized Server shared(Kind kind) throws IOException {
    if (!SHARED.containsKey(kind)) {
      SHARED.put(kind, of(kind).start());
    }
    return SHARED.get(kind);
  }

  /** Adds to the arguments of later starts. */
  public Server arguments(String... more) {
    arguments.addAll(List.of(more));
    return this;
  }

  /** Adds a setting of hbase-site.xml, in the form that this kind of server takes. */
  public Server setting(String key, Object value) {
    return kind == Kind.HBASE ? arguments(key + "=" + value) : arguments("-D", key + "=" + value);
  }

  /** Adds a {@code key=value} that its clients are given too. */
  public Server sharedSetting(String setting) {
    String[] parts = setting.split("=", 2);
    clientSettings.put(parts[0], parts[1]);
    return setting(parts[0], parts[1]);
  }

  /** Starts through a command, such as taskset. It must exec the server, so that signals reach it. */
  public Server launcher(String... prefix) {
    launcher = List.of(prefix);
    return this;
  }

  public Server environment(String key, String value) {
    environment.put(key, value);
    return this;
  }

  /** Reaches its bucket through a proxy, and with the default ceiling on PUTs. */
  public Server through(BucketProxy proxy) {
    environment.remove(WAL_PUTS_PER_SECOND);
    return environment("AWS_ENDPOINT_URL", proxy.endpoint());
  }

  /** A path that outlasts restarts and is deleted with the server. Nothing is there at first. */
  public Path scratch(String name) {
    return folder.resolve(name);
  }

  /** Serves this directory or {@code s3://} URL instead of fresh storage. */
  public Server data(String location) {
    data = location;
    return this;
  }

  /** The directory or {@code s3://} URL served. */
  public String data() {
    return data;
  }

  /** Starts the server and waits until it serves. */
  public Server start() throws IOException {
    launch();
    child.awaitReady(kind == Kind.HBASE ? this::hbaseServes : this::isReady);
    while (kind == Kind.CLUSTER && peers.size() < 2) {
      Server peer = bucket(arguments.toArray(String[]::new)).data(data);
      peer.environment.putAll(environment);
      peers.add(peer);
      peer.start();
    }
    return this;
  }

  /** What Grampus says of itself. */
  public boolean isReady() {
    return Loopback.answersOk(httpPort(), "/ready");
  }

  public boolean isLive() {
    return Loopback.answersOk(httpPort(), "/live");
  }

  /** Has clients and other nodes reach it through this port of loopback. */
  public Server advertise(int port) {
    advertisedPort = port;
    return arguments("--advertise", Loopback.HOST + ":" + port);
  }

  public int advertisedPort() {
    return advertisedPort;
  }

  /** Starts the server in a new, empty working directory, and does not wait. */
  public Server launch() throws IOException {
    if (child != null && child.isAlive()) {
      throw new IllegalStateException(this + " is already running");
    }
    ProcessBuilder builder = new ProcessBuilder(command());
    builder.directory(Files.createTempDirectory(folder, "cwd-").toFile());
    // The developer's own settings and cloud credentials must not reach a test.
    builder.environment().keySet().removeIf(key -> key.startsWith("AWS_") || key.startsWith("GRAMPUS_"));
    builder.environment().putAll(environment);
    child = new Child(builder, folder.resolve("log"));
    return this;
  }

  /** Sends SIGKILL and waits for the end. */
  public void kill() {
    child.kill();
  }

  /** Sends SIGSTOP. */
  public void freeze() throws IOException {
    child.signal("STOP");
  }

  /** Sends SIGCONT. */
  public void thaw() throws IOException {
    child.signal("CONT");
  }

  /** Sends SIGTERM and returns the exit status. */
  public int stop() throws IOException {
    return child.stop();
  }

  /** Waits for the server to end by itself and returns the exit status. */
  public int awaitExit() throws IOException {
    return child.awaitExit();
  }

  /** Standard output and standard error since the last start. */
  public String log() throws IOException {
    return child.log();
  }

  /** A new client configuration: the defaults, the shared settings, and where ZooKeeper is. */
  public Configuration configuration() {
    Configuration configuration = HBaseConfiguration.create();
    configuration.set(HConstants.ZOOKEEPER_QUORUM, Loopback.HOST);
    configuration.setInt(HConstants.ZOOKEEPER_CLIENT_PORT, zookeeperPort());
    clientSettings.forEach(configuration::set);
    return configuration;
  }

  public Kind kind() {
    return kind;
  }

  public int zookeeperPort() {
    return firstPort;
  }

  /** Grampus's HTTP port. Real HBase runs without one. */
  public int httpPort() {
    return firstPort + 1;
  }

  /** The region server's port. */
  public int rpcPort() {
    return firstPort + 2;
  }

  /** With those of a cluster's other nodes, in rising order. */
  public List<Integer> rpcPorts() {
    return Stream.concat(Stream.of(this), peers.stream()).map(Server::rpcPort).toList();
  }

  /** The master's port, which for Grampus is the region server's. */
  public int masterPort() {
    return kind == Kind.HBASE ? firstPort + 1 : rpcPort();
  }

  public long pid() {
    return child.pid();
  }

  public Path dataDirectory() {
    if (isOnBucket()) {
      throw new IllegalStateException("a server on a bucket has no data directory");
    }
    return Path.of(data);
  }

  /** The local folder that holds the data files of users' tables, and no log. */
  public Path tableFiles() {
    return switch (kind) {
      case DIRECTORY -> dataDirectory().resolve("data");
      case BUCKET, CLUSTER -> Minio.shared().folder(data.substring(data.lastIndexOf('/') + 1)).resolve("data");
      case HBASE -> dataDirectory().resolve("root/data/default");
    };
  }

  @Override
  public synchronized void close() {
    peers.forEach(Server::close);
    if (child != null) {
      kill();
    }
    if (Files.exists(folder)) {
      Checkout.deleteFolder(folder);
    }
  }

  @Override
  public String toString() {
    return kind.toString();
  }

  private boolean isOnBucket() {
    return kind == Kind.BUCKET || kind == Kind.CLUSTER;
  }

  private List<String> command() {
    List<String> command = new ArrayList<>(launcher);
    if (kind == Kind.HBASE) {
      command.addAll(List.of(Checkout.path("scripts/stock/hbase").toString(), data, "" + zookeeperPort()));
    } else {
      command.addAll(List.of(Checkout.grampusBinary().toString(), "serve", "--data", data,
          "--zookeeper-port", "" + zookeeperPort(), "--rpc-port", "" + rpcPort(), "--http-port", "" + httpPort()));
    }
    command.addAll(arguments);
    return command;
  }

  /** HBase has no readiness check, but its master refuses to list tables until it is initialised. */
  private boolean hbaseServes() {
    Configuration configuration = configuration();
    configuration.setInt(HConstants.HBASE_CLIENT_RETRIES_NUMBER, 3);
    configuration.setInt("zookeeper.recovery.retry", 1);
    try (Connection connection = ConnectionFactory.createConnection(configuration);
        Admin admin = connection.getAdmin()) {
      return List.of(admin.listTableNamesByNamespace("hbase")).contains(TableName.META_TABLE_NAME);
    } catch (IOException notYet) {
      return false;
    }
  }
}
