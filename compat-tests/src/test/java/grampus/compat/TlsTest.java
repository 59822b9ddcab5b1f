package grampus.compat;

import static grampus.compat.Callers.assertHas;
import static grampus.compat.Callers.assertRefused;
import static grampus.compat.Callers.work;
import static grampus.harness.Authority.LOOPBACK_NAMES;
import static java.nio.file.StandardCopyOption.REPLACE_EXISTING;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertThrows;

import grampus.harness.Authority;
import grampus.harness.Child;
import grampus.harness.Cluster;
import grampus.harness.Etcd;
import grampus.harness.Loopback;
import grampus.harness.Server;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.apache.hadoop.hbase.security.User;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.zookeeper.ZooKeeper;
import org.apache.zookeeper.client.ZKClientConfig;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class TlsTest {
  /** Whom every client claims to be. */
  private static final User ROOT = User.create(UserGroupInformation.createRemoteUser("hbase"));
  /** With nothing after it, the client has none. */
  private static final String KEYS = "hbase.rpc.tls.keystore.location=";
  private static Authority ours;
  private static Authority other;

  @BeforeAll
  static void issueCertificates(@TempDir Path folder) throws IOException {
    ours = new Authority(folder.resolve("ours")).issue("server", LOOPBACK_NAMES).issue("ann", "DNS:localhost")
        .issue("far", "DNS:far.invalid");
    other = new Authority(folder.resolve("other")).issue("server", LOOPBACK_NAMES).issue("ann", LOOPBACK_NAMES);
  }

  @ParameterizedTest
  @CsvSource({"server.pem,trust.pem,TLSv1.3", "server.p12,trust.p12,TLSv1.2", "server.jks,trust.jks,TLSv1.3",
    "server.pfx,trust.pem,TLSv1.2"})
  void theUserIsTheCertificatesWhateverTheStore(String keys, String trust, String protocol) throws Exception {
    try (Server server = ours.secure(Server.directory(), keys, trust).start()) {
      assertEquals("ann", work(server, ROOT, as(ours, "ann", "hbase.rpc.tls.enabledProtocols=" + protocol)));
    }
  }

  @Test
  void withoutClientCertificatesTheUserIsAsClaimed() throws Exception {
    try (Server server = ours.secure(Server.directory(), "server.pem", "trust.pem")) {
      server.setting("hbase.server.netty.tls.client.auth.mode", "NONE").start();
      assertEquals("hbase", work(server, ROOT, as(ours, "ann", KEYS)));
      assertRefused("TLS is required", server, ROOT, "hbase.client.netty.tls.enabled=false");
      server.stop();
      assertEquals(1, server.arguments("--bind", "0.0.0.0").launch().awaitExit());
      assertHas("--insecure", server.log());
    }
  }

  @Test
  void nothingIsGivenWithoutATrustedCertificate() throws Exception {
    try (Server server = ours.secure(Server.directory(), "server.jks", "trust.jks")) {
      int securePort = Loopback.freePorts(1);
      server.setting("hbase.zookeeper.property.secureClientPort", securePort)
          .setting("hbase.security.authorization", true).setting("hadoop.proxyuser.ann.hosts", "127.0.0.0/8")
          .setting("hadoop.proxyuser.ann.users", "bob").setting("hbase.superuser", "ann,bob")
          .arguments("--audit-log", server.scratch("audit").toString()).start();
      work(server, ROOT, as(ours, "ann"));
      assertRefused("TLS is required", server, ROOT, "hbase.client.netty.tls.enabled=false");
      assertRefused("A client certificate is required", server, ROOT, as(ours, "ann", KEYS));
      assertRefused("not for the host 127.0.0.1", server, ROOT, as(ours, "far"));
      // The client may hear the alert, or only that the connection has closed.
      assertThrows(IOException.class,
          () -> work(server, ROOT, as(ours, "ann", KEYS + other.file("ann.jks"), "hbase.client.retries.number=0")));
      assertHas("invalid peer certificate", Files.readString(server.scratch("audit")));
      assertEquals("bob", work(server, proxy("bob"), as(ours, "ann")));
      assertRefused("ann is not allowed to impersonate hbase", server, proxy("hbase"), as(ours, "ann"));

      assertEquals("200", get(server, "http", "ready"));
      assertEquals("403", get(server, "http", "api/tables"));
      for (String path : List.of("", "api/tables", "metrics", "jmx", "rs-status?format=json")) {
        assertEquals("403", get(server, "https", path));
        assertEquals("403", get(server, "https", path, showing(ours, "server")));
        assertEquals("200", get(server, "https", path, showing(ours, "ann")));
      }
      assertThrows(IOException.class, () -> get(server, "https", "jmx", showing(other, "ann")));
      for (int port : List.of(securePort, server.rpcPort())) {
        ZooKeeper zookeeper = zookeeper(port);
        assertNotNull(zookeeper.exists("/hbase/master", false));
        assertEquals(List.of(), zookeeper.getChildren("/hbase/table", false));
        zookeeper.close();
      }
      String audit = Files.readString(server.scratch("audit"));
      Stream.of("\"denied\"", "TLS is required", "\"allowed\"", "CreateTable")
          .forEach(expected -> assertHas(expected, audit));
      assertFalse((audit + server.log()).contains(Authority.PASSWORD));
    }
  }

  @Test
  void aCertificateInTheTrustStoreIsTrustedButCannotSignOthers() throws Exception {
    Child.run(new ProcessBuilder("sh", "-c", "openssl req -x509 -days 2 -nodes -newkey rsa:2048 -subj /CN=hbase"
        + " -CA ann.crt -CAkey ann.key -addext basicConstraints=CA:FALSE -addext subjectAltName=" + LOOPBACK_NAMES
        + " -keyout forged.key -out forged.crt").directory(other.file("").toFile()));
    try (Server server = ours.secure(Server.directory(), "server.pem", other.file("ann.crt").toString()).start()) {
      assertEquals("ann", work(server, ROOT, as(ours, "ann", KEYS + other.file("ann.jks"))));
      assertThrows(IOException.class, () -> get(server, "https", "jmx", showing(other, "forged")));
      assertHas("UnknownIssuer", server.log());
    }
  }

  @Test
  void keysAreReloadedAndBadOnesLeaveTheOld() throws Exception {
    Files.copy(ours.file("server.p12"), ours.file("live.p12"));
    Files.copy(ours.file("trust.pem"), ours.file("live-trust.pem"));
    try (Server server = ours.secure(Server.directory(), "live.p12", "live-trust.pem").start()) {
      Files.writeString(ours.file("live.p12"), "half written");
      Admins.await(true, () -> get(server, "https", "ready").equals("200") && server.log().contains("stay in use"));
      Files.copy(other.file("server.p12"), ours.file("live.p12"), REPLACE_EXISTING);
      Files.copy(other.file("trust.pem"), ours.file("live-trust.pem"), REPLACE_EXISTING);
      Admins.await(true, () -> {
        try {
          return get(server, "https", "ready").isEmpty();
        } catch (IOException noLongerTrusted) {
          return true;
        }
      });
      assertEquals("ann", work(server, ROOT, as(other, "ann")));
    }
  }

  @Test
  void aWrongPasswordStopsTheStartAndIsNotShown() throws Exception {
    for (String keys : List.of("server.pem", "server.p12", "server.jks")) {
      try (Server server = ours.secure(Server.directory(), keys, "trust.pem")) {
        assertEquals(1, server.setting("hbase.rpc.tls.keystore.password", "hunter2").launch().awaitExit());
        assertHas(keys + ": ", server.log());
        assertHas("password", server.log());
        assertFalse(server.log().contains("hunter2"));
      }
    }
  }

  @Test
  void nodesCallEachOtherOverTls() throws Exception {
    try (Cluster cluster = new Cluster(new Etcd())) {
      Server first = ours.secure(cluster.add(), "server.p12", "trust.p12").start();
      ours.secure(cluster.add(), "server.p12", "trust.p12").start();
      assertEquals("ann", work(first, ROOT, as(ours, "ann")));
      try (Fixture hbase = new Fixture(cluster)) {
        var table = hbase.create(Fixture.schema("f"), "m");
        assertEquals(2, Cluster.spread(hbase.connection, table.getName()).size());
      }
    }
  }

  private static String[] as(Authority authority, String user, String... more) {
    return Stream.concat(authority.settings(user + ".jks", "trust.jks").stream(), Stream.of(more))
        .toArray(String[]::new);
  }

  private static User proxy(String user) {
    return User.create(UserGroupInformation.createProxyUser(user, ROOT.getUGI()));
  }

  private static String[] showing(Authority authority, String user) {
    return new String[] {"--cert", "" + authority.file(user + ".crt"), "--key", "" + authority.file(user + ".key")};
  }

  /** The status. */
  private static String get(Server server, String scheme, String path, String... options) throws IOException {
    List<String> command = new ArrayList<>(List.of("curl", "--silent", "--noproxy", "*", "--output", "/dev/null",
        "--write-out", "%{http_code}", "--cacert", ours.file("trust.pem").toString(),
        scheme + "://127.0.0.1:" + server.httpPort() + "/" + path));
    command.addAll(List.of(options));
    return Child.run(new ProcessBuilder(command));
  }

  private static ZooKeeper zookeeper(int port) throws IOException {
    ZKClientConfig settings = new ZKClientConfig();
    settings.setProperty("zookeeper.client.secure", "true");
    settings.setProperty("zookeeper.clientCnxnSocket", "org.apache.zookeeper.ClientCnxnSocketNetty");
    settings.setProperty("zookeeper.ssl.trustStore.location", ours.file("trust.pem").toString());
    return new ZooKeeper(Loopback.HOST + ":" + port, 30_000, event -> { }, settings);
  }
}
