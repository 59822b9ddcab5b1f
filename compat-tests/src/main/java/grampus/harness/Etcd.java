package grampus.harness;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** An etcd of one member, on loopback. It can be started any number of times on the same ports and data. */
public final class Etcd implements AutoCloseable {
  private static Etcd instance;

  /** For clients. The next two are for peers, and for health. */
  private final int port = Loopback.freePorts(3);
  private final Path folder = Checkout.newFolder("etcd");
  private final String scheme;
  private final List<String> arguments;
  private Child child;

  /** With {@code --cert-file} among the arguments, it speaks TLS to its clients. */
  public Etcd(String... arguments) {
    this.arguments = List.of(arguments);
    scheme = this.arguments.contains("--cert-file") ? "https" : "http";
    Runtime.getRuntime().addShutdownHook(new Thread(this::close));
  }

  /** This JVM's one started etcd. Callers must not stop or close it. */
  static synchronized Etcd shared() {
    try {
      instance = instance == null ? new Etcd().start() : instance;
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return instance;
  }

  public Etcd start() throws IOException {
    String peers = url("http", port + 1);
    List<String> command = new ArrayList<>(List.of(Checkout.tool("etcd"), "--data-dir", data().toString(),
        "--listen-client-urls", url(), "--advertise-client-urls", url(), "--listen-peer-urls", peers,
        "--initial-advertise-peer-urls", peers, "--initial-cluster", "default=" + peers,
        "--listen-metrics-urls", url("http", port + 2), "--log-level", "warn"));
    command.addAll(arguments);
    child = new Child(new ProcessBuilder(command), folder.resolve("log"));
    child.awaitReady(() -> Loopback.answersOk(port + 2, "/health"));
    return this;
  }

  public void kill() {
    child.kill();
  }

  /** For one that is not running. */
  public Etcd erase() {
    Checkout.deleteFolder(data());
    return this;
  }

  public int port() {
    return port;
  }

  public String url() {
    return url(scheme, port);
  }

  @Override
  public synchronized void close() {
    if (child != null) {
      kill();
    }
    if (Files.exists(folder)) {
      Checkout.deleteFolder(folder);
    }
  }

  private Path data() {
    return folder.resolve("data");
  }

  private static String url(String scheme, int port) {
    return scheme + "://" + Loopback.HOST + ":" + port;
  }
}
