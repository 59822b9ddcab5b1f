package grampus.compat;

import static grampus.compat.Callers.assertHas;
import static grampus.compat.Callers.assertRefused;
import static grampus.compat.Callers.work;
import static grampus.compat.Realm.KERBEROS;
import static grampus.compat.Realm.SPNEGO;
import static org.apache.hadoop.hbase.security.access.Permission.Action.WRITE;
import static org.apache.hadoop.hbase.util.Bytes.toBytes;
import static org.apache.hadoop.util.StringUtils.stringifyException;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import grampus.connectors.Connector;
import grampus.harness.Authority;
import grampus.harness.Checkout;
import grampus.harness.Child;
import grampus.harness.Cluster;
import grampus.harness.CommandLine;
import grampus.harness.Etcd;
import grampus.harness.Loopback;
import grampus.harness.Rows;
import grampus.harness.Server;
import java.io.IOException;
import java.net.Socket;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.IntStream;
import javax.security.auth.login.Configuration;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.security.AccessDeniedException;
import org.apache.hadoop.hbase.security.User;
import org.apache.hadoop.hbase.security.access.AccessControlClient;
import org.apache.hadoop.hbase.security.token.ClientTokenUtil;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.security.token.Token;
import org.apache.zookeeper.Watcher.Event.KeeperState;
import org.apache.zookeeper.ZooKeeper;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class KerberosTest {
  private static final String PROTECTION = "hbase.rpc.protection=";
  private static final String EVERY_PROTECTION = "authentication,integrity,privacy";
  private static final int SHORT_TICKET_SECONDS = 8;

  @TempDir
  static Path folder;
  private static Realm home;
  private static User ann;
  private static Path foreignKeytab;
  private static byte[] foreignTicket;
  private static long foreignTicketEnd;

  @BeforeAll
  static void startKdc() throws Exception {
    try (Realm abroad = new Realm(folder, "ABROAD", SHORT_TICKET_SECONDS)) {
      foreignKeytab = abroad.serverKeytab;
      foreignTicket = abroad.ticket("ann", "hbase", KERBEROS);
      foreignTicketEnd = System.currentTimeMillis() + SHORT_TICKET_SECONDS * 1000;
    }
    home = new Realm(folder, "HOME", 3600);
    ann = home.login("ann");
  }

  @AfterAll
  static void stopKdc() throws IOException {
    home.close();
  }

  @ParameterizedTest
  @ValueSource(strings = {"authentication", "integrity", "privacy"})
  void ticketsAndTokensWorkAcrossARestart(String protection) throws Exception {
    try (Server server = home.secure(Server.directory()).sharedSetting(PROTECTION + protection).start()) {
      User task = holding(token(server, ann));
      server.kill();
      server.start();
      for (User user : List.of(ann, task)) {
        assertEquals("ann", work(server, user));
        assertEquals("ann", work(server, user, "hbase.rpc.client.impl=org.apache.hadoop.hbase.ipc.BlockingRpcClient",
            "hbase.client.registry.impl=org.apache.hadoop.hbase.client.RpcConnectionRegistry",
            "hbase.client.bootstrap.servers=127.0.0.1:" + server.rpcPort()));
        String other = protection.equals("privacy") ? "integrity" : "privacy";
        assertRefused("No common protection layer", server, user, PROTECTION + other);
      }
    }
  }

  @Test
  void theShellAndAJobWithOnlyATokenWorkAtEachProtection() throws Exception {
    try (Server server = home.secure(Server.directory()).sharedSetting(PROTECTION + EVERY_PROTECTION).start();
        Connection connection = Callers.connect(server, ann, List.of())) {
      TableName name = TableName.valueOf("counted");
      connection.getAdmin().createTable(Fixture.schema(name, "f").build(), new byte[][] {Rows.key(100)});
      connection.getTable(name).put(Rows.puts(IntStream.range(0, 200)));
      Path typed = Files.writeString(server.scratch("typed"), "whoami\ncount 'counted'\n");
      for (String protection : EVERY_PROTECTION.split(",")) {
        ProcessBuilder shell = new ProcessBuilder(Checkout.path("scripts/stock/shell").toString(),
            "" + server.zookeeperPort(), "-n").redirectInput(typed.toFile());
        shell.environment().putAll(Map.of("JAVA_TOOL_OPTIONS", "-Djava.security.krb5.conf=" + home.krb5Conf,
            "STOCK_SETTINGS", String.join(" ", home.clientSettings()) + " " + PROTECTION + protection
                + " hadoop.security.authentication=kerberos hbase.client.keytab.principal=ann"
                + " hbase.client.keytab.file=" + home.userKeytab));
        String printed = Child.run(shell);
        List.of("200 row(s)", "auth:KERBEROS").forEach(text -> assertHas(text, printed));
      }

      Credentials credentials = new Credentials();
      Token<?> token = token(server, ann);
      credentials.addToken(token.getService(), token);
      credentials.writeTokenStorageFile(new org.apache.hadoop.fs.Path(server.scratch("tokens").toUri()),
          server.configuration());
      ProcessBuilder job = Connector.TOKEN_JOB.prepare(server.zookeeperPort(), "-XX:TieredStopAtLevel=1");
      job.environment().put("HADOOP_TOKEN_FILE_LOCATION", server.scratch("tokens").toString());
      Child.run(job);
    }
  }

  @Test
  void aClientWithAJaasFileShowsItsTicketToZooKeeperToo() throws Exception {
    Configuration.setConfiguration(home.jaas("ann"));
    try (Server server = home.secure(Server.directory()).start()) {
      List<KeeperState> states = new CopyOnWriteArrayList<>();
      ZooKeeper zookeeper =
          new ZooKeeper("localhost:" + server.zookeeperPort(), 30_000, event -> states.add(event.getState()));
      assertTrue(zookeeper.getChildren("/hbase", false).contains("master"));
      Admins.await(true, () -> states.contains(KeeperState.SaslAuthenticated));
      zookeeper.close();
    } finally {
      Configuration.setConfiguration(null);
    }
  }

  @Test
  void nothingIsGivenWithoutAGoodTicketOrToken() throws Exception {
    try (Server server = home.secure(Server.directory()).start();
        Socket silent = new Socket(Loopback.HOST, server.rpcPort())) {
      User nobody = User.create(UserGroupInformation.createRemoteUser("hbase"));
      assertRefused("Authentication is required", server, nobody, "hbase.security.authentication=simple");
      assertHas("is not for this port", show(server, home.ticket("ann", "HTTP", KERBEROS)));
      assertHas("no Kerberos ticket", show(server, toBytes("noise")));
      assertHas("The keytab has no key for hbase/localhost@ABROAD.TEST", show(server, foreignTicket));
      byte[] ticket = home.ticket("ann", "hbase", KERBEROS);
      for (int place = 0; place < ticket.length; place++) {
        byte[] altered = ticket.clone();
        altered[place] ^= (byte) (1 << place % 8);
        // The server answers whatever is altered, and outside the two encrypted parts some bits mean nothing.
        int status = show(server, altered).charAt(3);
        assertTrue(status == 1 || place < ticket.length - 100, "at " + place);
      }
      ticket = home.ticket("ann", "hbase", KERBEROS);
      byte[] forged = ticket.clone();
      forged[ticket.length / 2 - 50] ^= 1;
      assertHas("was not made with the key", show(server, forged));
      assertEquals(0, show(server, ticket).charAt(3));
      assertHas("That request has been made before", show(server, ticket));
      assertHas("exceeds", Callers.answer(server.rpcPort(), Bytes.add(toBytes("HBas\0Q"), toBytes(1 << 20))));

      Token<?> token = token(server, ann);
      byte[] asBob = Bytes.toBytesBinary(Bytes.toStringBinary(token.getIdentifier()).replace("ann", "bob"));
      assertRefused("The token is not valid", server,
          holding(new Token<>(asBob, token.getPassword(), token.getKind(), token.getService())));
      assertRefused("The token is not valid", server,
          holding(new Token<>(token.getIdentifier(), new byte[32], token.getKind(), token.getService())));
      try (Connection connection = Callers.connect(server, holding(token), List.of())) {
        assertHas("AccessDeniedException: Only a client with a Kerberos ticket", stringifyException(
            assertThrows(IOException.class, () -> ClientTokenUtil.obtainAndCacheToken(connection, nobody))));
      }
      assertRefused("ann is not allowed to impersonate hbase", server, proxy("hbase", ann));

      assertEquals(-1, silent.getInputStream().read());
      assertEquals("rw-------", PosixFilePermissions.toString(
          Files.getPosixFilePermissions(server.dataDirectory().resolve("SECRET"))));
      assertHas("denied", server.log());
      assertFalse(server.log().contains(Base64.getEncoder().encodeToString(token.getPassword())));
    }
  }

  @Test
  void ticketsAndTokensExpireAndOtherRealmsNeedARule() throws Exception {
    try (Server server = home.secure(Server.directory())) {
      server.setting("hbase.regionserver.keytab.file", foreignKeytab).setting("grampus.kerberos.clockskew", 3600)
          .setting("hbase.auth.token.max.lifetime", 0).start();
      assertHas("makes a user of ann@ABROAD.TEST", show(server, foreignTicket));
      assertRefused("The token of ann has expired", server, holding(token(server, ann)));
      server.stop();
      server.setting("hadoop.security.auth_to_local", "RULE:[1:$1@$0](.*@ABROAD.TEST)s/@.*/-abroad/ DEFAULT").start();
      assertEquals(0, show(server, foreignTicket).charAt(3));
      server.stop();
      server.setting("grampus.kerberos.clockskew", 1).start();
      Thread.sleep(Math.max(0, foreignTicketEnd + 2000 - System.currentTimeMillis()));
      assertHas("The ticket of ann@ABROAD.TEST has expired", show(server, foreignTicket));
    }
  }

  @Test
  void theServersPrincipalIsASuperuserAndAProxyActsForOthers() throws Exception {
    try (Server server = home.secure(Server.directory())) {
      server.setting("hbase.security.authorization", true).setting("hadoop.proxyuser.hive.hosts", "localhost")
          .setting("hadoop.proxyuser.hive.groups", "analysts").setting("hbase.superuser", "@analysts")
          .setting("hadoop.user.group.static.mapping.overrides", "carol=analysts").start();
      assertEquals("hbase", work(server, home.login("hbase/localhost")));
      User carol = proxy("carol", home.login("hive/localhost"));
      assertEquals("carol", work(server, carol));
      assertEquals("carol", work(server, holding(token(server, carol))));
      assertRefused("hive is not allowed to impersonate ann", server, proxy("ann", home.login("hive/localhost")));
      assertHas("Insufficient permissions", assertThrows(IOException.class, () -> work(server, ann)).toString());

      assertEquals(200, get(server, "ready", null));
      for (String path : List.of("", "api/tables", "metrics", "jmx")) {
        assertEquals(401, get(server, path, null));
        assertEquals(403, get(server, path, home.ticket("ann", "HTTP", SPNEGO)));
        assertEquals(403, get(server, path, home.ticket("hbase/localhost", "hbase", SPNEGO)));
        byte[] ticket = home.ticket("hbase/localhost", "HTTP", SPNEGO);
        assertEquals(List.of(200, 403), List.of(get(server, path, ticket), get(server, path, ticket)));
      }
    }
  }

  @Test
  void nodesAndToolsShowTheStoragesSecretAndATokenHoldsOnEveryNode() throws Throwable {
    Authority authority = new Authority(folder.resolve("authority")).issue("server", Authority.LOOPBACK_NAMES);
    try (Cluster cluster = new Cluster(new Etcd())) {
      for (int i = 0; i < 2; i++) {
        authority.secure(home.secure(cluster.add()), "server.jks", "trust.jks").sharedSetting(PROTECTION + "integrity")
            .setting("hbase.security.authorization", true).setting("hbase.superuser", "ann").start();
      }
      Server first = cluster.nodes().get(0);
      User bob = holding(token(first, home.login("bob")));
      TableName name = TableName.valueOf("shared");
      try (Connection admin = Callers.connect(first, ann, List.of());
          Connection task = Callers.connect(first, bob, List.of())) {
        admin.getAdmin().createTable(Fixture.schema(name, "f").build(), new byte[][] {toBytes("m")});
        assertEquals(2, Cluster.spread(admin, name).size());
        AccessControlClient.grant(admin, name, "bob", null, null, WRITE);
        task.getTable(name).put(List.of(Cells.put("a", "f:q=v"), Cells.put("z", "f:q=v")));
        AccessControlClient.revoke(admin, name, "bob", null, null, WRITE);
        for (String row : List.of("a", "z")) {
          assertThrows(AccessDeniedException.class, () -> task.getTable(name).put(Cells.put(row, "f:q=w")));
        }
        admin.getAdmin().snapshot("nightly", name);
      }
      List<String> site = new ArrayList<>(List.of(Checkout.path("scripts/stock/site").toString(), "" + folder, "0"));
      Map<String, String> variables =
          Map.of("GRAMPUS_CONFIG", folder + "/hbase-site.xml", "GRAMPUS_DATA", first.data());
      String export = "grampus export nightly " + folder + "/exported --server localhost:" + first.rpcPort();
      Child.run(new ProcessBuilder(site));
      assertHas("TLS is required",
          assertThrows(IOException.class, () -> CommandLine.run(export, variables)).toString());
      site.addAll(authority.settings("server.jks", "trust.jks"));
      site.addAll(List.of("hbase.server.netty.tls.enabled=true", PROTECTION + "integrity"));
      Child.run(new ProcessBuilder(site));
      CommandLine.run(export, variables);
      assertTrue(Files.exists(folder.resolve("exported/.hbase-snapshot/nightly")));
    }
  }

  private static Token<?> token(Server server, User user) throws Exception {
    User holder = User.create(UserGroupInformation.createRemoteUser("holder"));
    try (Connection connection = Callers.connect(server, user, List.of())) {
      ClientTokenUtil.obtainAndCacheToken(connection, holder);
    }
    return holder.getTokens().iterator().next();
  }

  private static User holding(Token<?> token) {
    UserGroupInformation task = UserGroupInformation.createRemoteUser("task");
    task.addToken(token);
    return User.create(task);
  }

  private static User proxy(String user, User proxy) {
    return User.create(UserGroupInformation.createProxyUser(user, proxy.getUGI()));
  }

  /** What the server answers to a first token of Kerberos. */
  private static String show(Server server, byte[] ticket) throws IOException {
    return Callers.answer(server.rpcPort(), Bytes.add(toBytes("HBas\0Q"), toBytes(ticket.length), ticket));
  }

  /** The status. */
  private static int get(Server server, String path, byte[] ticket) throws Exception {
    HttpRequest.Builder request =
        HttpRequest.newBuilder(URI.create("http://127.0.0.1:" + server.httpPort() + "/" + path));
    if (ticket != null) {
      request.header("Authorization", "Negotiate " + Base64.getEncoder().encodeToString(ticket));
    }
    return HttpClient.newHttpClient().send(request.build(), HttpResponse.BodyHandlers.discarding()).statusCode();
  }
}
