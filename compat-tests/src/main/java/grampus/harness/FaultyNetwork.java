package grampus.harness;

import grampus.harness.Server.Kind;
import java.io.Closeable;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.FutureTask;

/** A loopback proxy for one port, which can lose replies, drop connections, and hold all traffic back. */
public final class FaultyNetwork implements AutoCloseable {
  private final ServerSocket listener;
  private final int serverPort;
  private final Set<Link> links = ConcurrentHashMap.newKeySet();
  private volatile boolean isCut;

  private FaultyNetwork(String host, int port, int serverPort) throws IOException {
    this.serverPort = serverPort;
    listener = new ServerSocket(port, 0, InetAddress.getByName(host));
    inBackground(() -> {
      while (true) {
        Link link = new Link(listener.accept());
        links.add(link);
        inBackground(link::connect);
      }
    });
  }

  /** Tells the unstarted server to advertise the proxy as its region server's address. */
  public static FaultyNetwork before(Server server) throws IOException {
    if (server.kind() == Kind.HBASE) {
      // HBase can advertise another host but not another port.
      server.setting("hbase.unsafe.regionserver.hostname", "127.0.0.2");
      return new FaultyNetwork("127.0.0.2", server.rpcPort(), server.rpcPort());
    }
    FaultyNetwork network = to(server);
    server.advertise(network.port());
    return network;
  }

  /** To its RPC port. The server is not told. */
  public static FaultyNetwork to(Server server) throws IOException {
    return new FaultyNetwork(Loopback.HOST, 0, server.rpcPort());
  }

  public int port() {
    return listener.getLocalPort();
  }

  public static FaultyNetwork between(Server unstarted, Etcd etcd) throws IOException {
    return named(unstarted, "GRAMPUS_ETCD", etcd.port());
  }

  public static FaultyNetwork toBucket(Server unstarted) throws IOException {
    return named(unstarted, "AWS_ENDPOINT_URL", Minio.shared().port());
  }

  /** While it is cut, nothing passes and nothing is lost, as with TCP across a partition. */
  public void setCut(boolean isCut) {
    this.isCut = isCut;
  }

  /** Connections that are open now go on delivering requests, but no reply. Later ones are unaffected. */
  public void loseReplies() {
    links.forEach(link -> link.losingReplies = true);
  }

  public void dropConnections() throws IOException {
    for (Link link : links) {
      link.close();
    }
  }

  @Override
  public void close() throws IOException {
    listener.close();
    dropConnections();
  }

  private static FaultyNetwork named(Server server, String variable, int port) throws IOException {
    FaultyNetwork network = new FaultyNetwork(Loopback.HOST, 0, port);
    server.environment(variable, "http://" + Loopback.HOST + ":" + network.port());
    return network;
  }

  /** Each task ends by an exception when its socket closes, and nothing reads the future that holds it. */
  private static void inBackground(Callable<Void> task) {
    Thread thread = new Thread(new FutureTask<>(task));
    thread.setDaemon(true);
    thread.start();
  }

  private final class Link implements Closeable {
    private final Socket client;
    private final Socket server = new Socket();
    private volatile boolean losingReplies;

    Link(Socket client) {
      this.client = client;
    }

    Void connect() throws IOException, InterruptedException {
      try (Link link = this) {
        server.connect(new InetSocketAddress("127.0.0.1", serverPort));
        inBackground(() -> link.forward(server, client));
        return forward(client, server);
      }
    }

    private Void forward(Socket from, Socket to) throws IOException, InterruptedException {
      try {
        to.setTcpNoDelay(true);
        byte[] buffer = new byte[1 << 16];
        for (int n = from.getInputStream().read(buffer); n >= 0; n = from.getInputStream().read(buffer)) {
          while (isCut) {
            Thread.sleep(10);
          }
          if (from == client || !losingReplies) {
            to.getOutputStream().write(buffer, 0, n);
          }
        }
        return null;
      } finally {
        close();
      }
    }

    @Override
    public void close() throws IOException {
      links.remove(this);
      client.close();
      server.close();
    }
  }
}
