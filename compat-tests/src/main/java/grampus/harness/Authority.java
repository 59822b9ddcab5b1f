package grampus.harness;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;
import java.util.List;

/** A certificate authority in a folder. Each of its stores is there as NAME.pem, NAME.p12 and NAME.jks. */
public final class Authority {
  public static final String PASSWORD = "not a secret";
  public static final String LOOPBACK_NAMES = "DNS:localhost,IP:127.0.0.1";
  private static final String NEW_KEY = "ec -pkeyopt ec_paramgen_curve:P-256";

  private final Path folder;

  /** Its trust store is named {@code trust}. */
  public Authority(Path folder) throws IOException {
    this.folder = Files.createDirectories(folder);
    openssl("req -x509 -days 2 -nodes -newkey " + NEW_KEY + " -subj /CN=authority -keyout trust.key -out trust.pem");
    try (InputStream pem = Files.newInputStream(folder.resolve("trust.pem"))) {
      KeyStore trust = KeyStore.getInstance("JKS");
      trust.load(null, null);
      trust.setCertificateEntry("authority", CertificateFactory.getInstance("X.509").generateCertificate(pem));
      save(trust, "trust");
    } catch (GeneralSecurityException e) {
      throw new IOException(e);
    }
  }

  /** Makes the key store of that name, for a user of that name. {@code hosts} is as {@link #LOOPBACK_NAMES}. */
  public Authority issue(String name, String hosts) throws IOException {
    openssl(("req -x509 -days 2 -nodes -newkey " + NEW_KEY + " -subj /O=tests/CN=# -CA trust.pem -CAkey trust.key"
        + " -addext basicConstraints=CA:FALSE -addext subjectAltName=" + hosts + " -keyout #.key -out #.crt"
        + " && openssl pkcs12 -export -in #.crt -inkey #.key -name # -passout env:PASSWORD -out #.pfx"
        + " && openssl pkcs8 -topk8 -in #.key -passout env:PASSWORD | cat - #.crt >#.pem").replace("#", name));
    try {
      save(KeyStore.getInstance(folder.resolve(name + ".pfx").toFile(), PASSWORD.toCharArray()), name);
    } catch (GeneralSecurityException e) {
      throw new IOException(e);
    }
    return this;
  }

  public Path file(String name) {
    return folder.resolve(name);
  }

  /** Each {@code key=value}, for either end. The stores are named with their extensions. */
  public List<String> settings(String keys, String trust) {
    return List.of("hbase.client.netty.tls.enabled=true",
        "hbase.rpc.tls.keystore.location=" + file(keys), "hbase.rpc.tls.keystore.password=" + PASSWORD,
        "hbase.rpc.tls.truststore.location=" + file(trust), "hbase.rpc.tls.truststore.password=" + PASSWORD);
  }

  /** Has the server ask for mutual TLS, and its own clients show its certificate. */
  public Server secure(Server server, String keys, String trust) {
    server.setting("hbase.server.netty.tls.enabled", true).setting("hbase.server.netty.tls.supportplaintext", false);
    settings(keys, trust).forEach(server::sharedSetting);
    return server;
  }

  private void save(KeyStore entries, String name) throws IOException, GeneralSecurityException {
    for (String type : List.of("JKS", "PKCS12")) {
      KeyStore store = KeyStore.getInstance(type);
      store.load(null, null);
      String alias = entries.aliases().nextElement();
      var protection = entries.isKeyEntry(alias) ? new KeyStore.PasswordProtection(PASSWORD.toCharArray()) : null;
      store.setEntry(alias, entries.getEntry(alias, protection), protection);
      try (OutputStream out = Files.newOutputStream(file(name + (type.equals("JKS") ? ".jks" : ".p12")))) {
        store.store(out, PASSWORD.toCharArray());
      }
    }
  }

  private void openssl(String arguments) throws IOException {
    ProcessBuilder builder = new ProcessBuilder("sh", "-c", "openssl " + arguments).directory(folder.toFile());
    builder.environment().put("PASSWORD", PASSWORD);
    Child.run(builder);
  }
}
