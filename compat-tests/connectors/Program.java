import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;

/** What every program shares. Like the other files that Hive's program uses, it is Java 8. */
final class Program {
  static final String LOOPBACK = "127.0.0.1";
  /** Whether the server is real HBase. */
  static final boolean ON_HBASE = "hbase".equals(System.getenv("SERVER_KIND"));
  private static final List<String> WRONG = new ArrayList<>();

  interface Body {
    void run() throws Exception;
  }

  private Program() {}

  /** Runs the body and halts, as the tools leave threads behind, and hooks that would bury a failure in the log. */
  static void run(Body body) {
    boolean ended = succeeds(body);
    WRONG.forEach(System.err::println);
    Runtime.getRuntime().halt(ended && WRONG.isEmpty() ? 0 : 1);
  }

  /** Starts a gateway that serves until the JVM ends, and waits for it to listen. */
  static void serve(int port, Body gateway) throws InterruptedException {
    new Thread(() -> {
      succeeds(gateway);
      Runtime.getRuntime().halt(1);
    }).start();
    while (true) {
      try {
        new Socket(LOOPBACK, port).close();
        return;
      } catch (IOException notYet) {
        Thread.sleep(100);
      }
    }
  }

  static int freePort() throws IOException {
    try (ServerSocket socket = new ServerSocket(0, 1, InetAddress.getByName(LOOPBACK))) {
      return socket.getLocalPort();
    }
  }

  /** A wrong answer fails the program at its end, so that one slow start shows them all. */
  static void check(String what, Object expected, Object actual) {
    if (!Objects.equals(expected, actual)) {
      WRONG.add(what + ": expected " + expected + " but got " + actual);
    }
  }

  private static boolean succeeds(Body body) {
    try {
      body.run();
      return true;
    } catch (Throwable failure) {
      failure.printStackTrace();
      // The runner shows only the end of the log, and the tools' traces are long.
      for (Throwable cause = failure; cause != null; cause = cause.getCause()) {
        System.err.println(cause);
      }
      return false;
    }
  }
}
