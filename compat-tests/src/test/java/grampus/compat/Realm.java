package grampus.compat;

import grampus.harness.Loopback;
import grampus.harness.Server;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.PrivilegedExceptionAction;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import javax.security.auth.Subject;
import javax.security.auth.login.AppConfigurationEntry;
import javax.security.auth.login.AppConfigurationEntry.LoginModuleControlFlag;
import javax.security.auth.login.Configuration;
import javax.security.auth.login.LoginContext;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.security.User;
import org.apache.hadoop.hbase.security.provider.SaslClientAuthenticationProviders;
import org.apache.hadoop.minikdc.MiniKdc;
import org.apache.hadoop.security.UserGroupInformation;
import org.ietf.jgss.GSSContext;
import org.ietf.jgss.GSSManager;
import org.ietf.jgss.Oid;

/**
 * A KDC on loopback, of which a JVM can run one at a time. Users log in by JAAS, so Hadoop's static settings, which
 * other tests share, stay as they are.
 */
final class Realm implements AutoCloseable {
  static final String KERBEROS = "1.2.840.113554.1.2.2";
  static final String SPNEGO = "1.3.6.1.5.5.2";

  final String name;
  final Path serverKeytab;
  final Path userKeytab;
  final Path krb5Conf;
  private final MiniKdc kdc;

  Realm(Path folder, String organisation, int ticketSeconds) throws Exception {
    Properties settings = MiniKdc.createConf();
    settings.putAll(Map.of(MiniKdc.ORG_NAME, organisation, MiniKdc.ORG_DOMAIN, "TEST",
        MiniKdc.KDC_BIND_ADDRESS, Loopback.HOST, MiniKdc.MAX_TICKET_LIFETIME, "" + ticketSeconds,
        MiniKdc.MIN_TICKET_LIFETIME, "1"));
    kdc = new MiniKdc(settings, Files.createDirectories(folder.resolve(organisation)).toFile());
    kdc.start();
    name = kdc.getRealm();
    serverKeytab = folder.resolve(organisation + "/server.keytab");
    userKeytab = folder.resolve(organisation + "/users.keytab");
    kdc.createPrincipal(serverKeytab.toFile(), "hbase/localhost", "HTTP/localhost", "zookeeper/localhost");
    kdc.createPrincipal(userKeytab.toFile(), "ann", "bob", "hive/localhost");
    krb5Conf = Files.write(folder.resolve("krb5.conf"), List.of("[libdefaults]", "default_realm = " + name,
        "udp_preference_limit = 1", "dns_lookup_kdc = false", "dns_canonicalize_hostname = false", "[realms]",
        name + " = {", "kdc = " + Loopback.HOST + ":" + kdc.getPort(), "}"));
    System.setProperty("java.security.krb5.conf", krb5Conf.toString());
    // The client keeps the first configuration that it sees, for the whole JVM.
    var client = HBaseConfiguration.create();
    client.set(User.HBASE_SECURITY_CONF_KEY, "kerberos");
    SaslClientAuthenticationProviders.reset();
    SaslClientAuthenticationProviders.getInstance(client);
  }

  /** Each {@code key=value}. */
  List<String> clientSettings() {
    return List.of("hbase.security.authentication=kerberos", "hbase.master.kerberos.principal=hbase/_HOST@" + name,
        "hbase.regionserver.kerberos.principal=hbase/_HOST@" + name);
  }

  Server secure(Server server) {
    clientSettings().forEach(server::sharedSetting);
    return server.setting("hbase.master.keytab.file", serverKeytab);
  }

  User login(String user) throws Exception {
    return User.create(UserGroupInformation.getUGIFromSubject(subject(user)));
  }

  /** The first token that a client would send to the service, by {@link #KERBEROS} or {@link #SPNEGO}. */
  byte[] ticket(String user, String service, String mechanism) throws Exception {
    return Subject.doAs(subject(user), (PrivilegedExceptionAction<byte[]>) () -> {
      GSSManager manager = GSSManager.getInstance();
      GSSContext context = manager.createContext(
          manager.createName(service + "/localhost@" + name, new Oid(KERBEROS + ".1")), new Oid(mechanism), null, 0);
      return context.initSecContext(new byte[0], 0, 0);
    });
  }

  /** Each of its sections logs that user in. */
  Configuration jaas(String user) {
    Map<String, String> options = Map.of("principal", user + "@" + name, "useKeyTab", "true", "doNotPrompt", "true",
        "keyTab", (user.startsWith("hbase") ? serverKeytab : userKeytab).toString(), "refreshKrb5Config", "true");
    return new Configuration() {
      @Override
      public AppConfigurationEntry[] getAppConfigurationEntry(String section) {
        return new AppConfigurationEntry[] {new AppConfigurationEntry(
            "com.sun.security.auth.module.Krb5LoginModule", LoginModuleControlFlag.REQUIRED, options)};
      }
    };
  }

  private Subject subject(String user) throws Exception {
    LoginContext login = new LoginContext("", new Subject(), null, jaas(user));
    login.login();
    return login.getSubject();
  }

  @Override
  public void close() throws IOException {
    kdc.stop();
    SaslClientAuthenticationProviders.reset();
    System.clearProperty("java.security.krb5.conf");
  }
}
