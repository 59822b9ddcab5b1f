package grampus.harness;

import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.Closeable;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Proxy;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketTimeoutException;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Function;

/** A loopback proxy for this JVM's MinIO, which delays and counts requests, and fails those that a rule picks. */
public final class BucketProxy implements AutoCloseable {
  /** What becomes of a request. */
  public enum Fate {
    PASS,
    /** 503, and MinIO sees nothing. */
    SLOW_DOWN,
    /** 409, and MinIO sees nothing. */
    CONFLICT,
    /** MinIO does the work, and then the connection drops. */
    LOSE_REPLY,
    /** Passes after {@link #STALL_TIME}, unless its sender has hung up by then. */
    STALL,
    /** A 412 becomes a 200. The condition cannot be taken out of the request, because it is signed. */
    IGNORE_CONDITION
  }

  private static final Duration STALL_TIME = Duration.ofMinutes(1);
  /** A connection that MinIO had closed as idle would look like a lost reply. */
  private static final Duration LONGEST_IDLE = Duration.ofSeconds(5);
  private static final int BACKLOG = 1024;
  private static final int HEAD_BUFFER_BYTES = 16 << 10;
  private static final int BODY_BUFFER_BYTES = 128 << 10;

  private final Minio minio = Minio.shared();
  private final Duration delay;
  private final ServerSocket listener = new ServerSocket(0, BACKLOG, InetAddress.getByName(Loopback.HOST));
  private final ExecutorService threads = Executors.newCachedThreadPool();
  private final Set<Socket> sockets = ConcurrentHashMap.newKeySet();
  private final AtomicInteger stalled = new AtomicInteger();
  private final List<BucketRequest> requests = new ArrayList<>();
  private long resetNanos = System.nanoTime();
  private volatile Function<BucketRequest, Fate> rule = request -> Fate.PASS;

  /** Each request waits so long, once, before it meets its fate. */
  public BucketProxy(Duration delay) throws IOException {
    this.delay = delay;
    // Ends by an exception when the listener closes.
    threads.submit(() -> {
      while (true) {
        Link link = new Link(new Peer(listener.accept()));
        threads.execute(link::serve);
      }
    });
  }

  /** It is asked about each later request, from many threads at once. */
  public void rule(Function<BucketRequest, Fate> next) {
    rule = next;
  }

  /** How many requests are stalled now, with their senders still waiting. */
  public int stalled() {
    return stalled.get();
  }

  /** Since the last reset. */
  public synchronized Traffic traffic() {
    return new Traffic(List.copyOf(requests), (System.nanoTime() - resetNanos) / 1e9);
  }

  public synchronized void resetTraffic() {
    requests.clear();
    resetNanos = System.nanoTime();
  }

  public Meter minioMeter() {
    return new Meter(minio.pid());
  }

  String endpoint() {
    return "http://" + Loopback.HOST + ":" + listener.getLocalPort();
  }

  @Override
  public void close() throws IOException {
    listener.close();
    threads.shutdownNow();
    for (Socket socket : sockets) {
      socket.close();
    }
  }

  private synchronized void count(BucketRequest request) {
    requests.add(request);
  }

  /** One end of a link. */
  private final class Peer implements Closeable {
    final Socket socket;
    final InputStream in;
    final OutputStream out;

    Peer(Socket socket) throws IOException {
      this.socket = socket;
      sockets.add(socket);
      socket.setTcpNoDelay(true);
      // Most of a large body goes past these buffers, uncopied.
      in = new BufferedInputStream(socket.getInputStream(), HEAD_BUFFER_BYTES);
      out = new BufferedOutputStream(socket.getOutputStream(), HEAD_BUFFER_BYTES);
    }

    @Override
    public void close() throws IOException {
      sockets.remove(socket);
      socket.close();
    }
  }

  /** Hides a failure to write: MinIO may refuse a request and hang up before it has read the body. */
  private static final class Heedless extends OutputStream {
    private OutputStream out;

    Heedless(OutputStream out) {
      this.out = out;
    }

    @Override
    public void write(int value) {
      write(new byte[] {(byte) value}, 0, 1);
    }

    @Override
    public void write(byte[] bytes, int offset, int length) {
      try {
        out.write(bytes, offset, length);
      } catch (IOException hungUp) {
        out = nullOutputStream();
      }
    }

    @Override
    public void flush() {
      try {
        out.flush();
      } catch (IOException hungUp) {
        out = nullOutputStream();
      }
    }
  }

  /** A client's connection, and the one to MinIO that serves it. Its methods return whether it goes on. */
  private final class Link implements Closeable {
    private final Peer client;
    private final byte[] buffer = new byte[BODY_BUFFER_BYTES];
    private Peer store;
    private long storeUsedNanos;

    Link(Peer client) {
      this.client = client;
    }

    void serve() {
      try (Link link = this) {
        boolean goesOn = true;
        while (goesOn) {
          goesOn = link.exchange();
        }
      } catch (IOException | InterruptedException closed) {
        // Either side may hang up at any time, and the other then sees the same.
      }
    }

    private boolean exchange() throws IOException, InterruptedException {
      HttpHead head = HttpHead.read(client.in);
      BucketRequest request = BucketRequest.of(head);
      count(request);
      Fate fate = rule.apply(request);
      Thread.sleep(delay.toMillis());
      return switch (fate) {
        case SLOW_DOWN -> refuse(head, "503 Service Unavailable", "SlowDown");
        case CONFLICT -> refuse(head, "409 Conflict", "ConditionalRequestConflict");
        case STALL -> stall(head);
        case PASS, LOSE_REPLY, IGNORE_CONDITION -> forward(head, client.in, fate);
      };
    }

    private boolean refuse(HttpHead head, String status, String code) throws IOException {
      head.copyBody(client.in, OutputStream.nullOutputStream(), buffer);
      answer(head, status, "Content-Type: application/xml", "<Error><Code>" + code + "</Code></Error>");
      return true;
    }

    private boolean stall(HttpHead head) throws IOException {
      ByteArrayOutputStream body = new ByteArrayOutputStream();
      head.copyBody(client.in, body, buffer);
      return !hangsUp() && forward(head, new ByteArrayInputStream(body.toByteArray()), Fate.PASS);
    }

    /** A client sends nothing while it waits for a reply, so a read ends only if it gives up. */
    private boolean hangsUp() throws IOException {
      client.socket.setSoTimeout((int) STALL_TIME.toMillis());
      stalled.incrementAndGet();
      try {
        client.in.read();
        return true;
      } catch (SocketTimeoutException stillWaiting) {
        client.socket.setSoTimeout(0);
        return false;
      } finally {
        stalled.decrementAndGet();
      }
    }

    private boolean forward(HttpHead head, InputStream body, Fate fate) throws IOException {
      connect();
      OutputStream out = new Heedless(store.out);
      head.write(out);
      head.copyBody(body, out, buffer);
      out.flush();

      HttpHead reply = HttpHead.read(store.in);
      while (reply.word(1).startsWith("1")) {
        reply = HttpHead.read(store.in);
      }
      if (fate == Fate.LOSE_REPLY) {
        return false;
      }
      if (fate == Fate.IGNORE_CONDITION && reply.word(1).equals("412")) {
        disconnect();
        answer(head, "200 OK", "ETag: \"0\"", "");
        return true;
      }
      reply.write(client.out);
      if (!head.word(0).equals("HEAD") && !List.of("204", "304").contains(reply.word(1))) {
        reply.copyBody(store.in, client.out, buffer);
      }
      client.out.flush();
      storeUsedNanos = System.nanoTime();
      return !reply.endsConnection();
    }

    private void answer(HttpHead head, String status, String header, String body) throws IOException {
      new HttpHead(List.of("HTTP/1.1 " + status, header, "Content-Length: " + body.length())).write(client.out);
      if (!head.word(0).equals("HEAD")) {
        client.out.write(body.getBytes(StandardCharsets.US_ASCII));
      }
      client.out.flush();
    }

    private void connect() throws IOException {
      if (store == null || System.nanoTime() - storeUsedNanos > LONGEST_IDLE.toNanos()) {
        disconnect();
        Socket socket = new Socket(Proxy.NO_PROXY);
        socket.connect(new InetSocketAddress(Loopback.HOST, minio.port()));
        store = new Peer(socket);
      }
    }

    private void disconnect() throws IOException {
      if (store != null) {
        store.close();
        store = null;
      }
    }

    @Override
    public void close() throws IOException {
      try (client) {
        disconnect();
      }
    }
  }
}
