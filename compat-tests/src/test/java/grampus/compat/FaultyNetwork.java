package grampus.compat;

import grampus.harness.Server;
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

/** A loopback proxy for a region server's port, which can lose replies and drop connections. */
final class FaultyNetwork implements AutoCloseable {
  private final ServerSocket listener;
  private final int serverPort;
  private final Set<Link> links = ConcurrentHashMap.newKeySet();

  /** Tells the unstarted server to advertise the proxy as its address. */
  FaultyNetwork(Server server) throws IOException {
    serverPort = server.rpcPort();
    if (server.kind() == Kind.HBASE) {
      // HBase can advertise another host but not another port.
      listener = new ServerSocket(serverPort, 0, InetAddress.getByName("127.0.0.2"));
      server.setting("hbase.unsafe.regionserver.hostname", "127.0.0.2");
    } else {
      listener = new ServerSocket(0, 0, InetAddress.getByName("127.0.0.1"));
      server.arguments("--advertise", "127.0.0.1:" + listener.getLocalPort());
    }
    inBackground(() -> {
      while (true) {
        Link link = new Link(listener.accept());
        links.add(link);
        inBackground(link::connect);
      }
    });
  }

  /** Connections that are open now go on delivering requests, but no reply. Later ones are unaffected. */
  void loseReplies() {
    links.forEach(link -> link.losingReplies = true);
  }

  void dropConnections() throws IOException {
    for (Link link : links) {
      link.close();
    }
  }

  @Override
  public void close() throws IOException {
    listener.close();
    dropConnections();
  }

  /** Each task ends by an exception when its socket closes, and nothing reads the future that holds it. */
  private static void inBackground(Callable<Void> task) {
    new Thread(new FutureTask<>(task)).start();
  }

  private final class Link implements Closeable {
    private final Socket client;
    private final Socket server = new Socket();
    private volatile boolean losingReplies;

    Link(Socket client) {
      this.client = client;
    }

    Void connect() throws IOException {
      try (Link link = this) {
        server.connect(new InetSocketAddress("127.0.0.1", serverPort));
        inBackground(() -> link.forward(server, client));
        return forward(client, server);
      }
    }

    private Void forward(Socket from, Socket to) throws IOException {
      try {
        to.setTcpNoDelay(true);
        byte[] buffer = new byte[1 << 16];
        for (int n = from.getInputStream().read(buffer); n >= 0; n = from.getInputStream().read(buffer)) {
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
