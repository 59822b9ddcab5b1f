package grampus.harness;

import java.io.IOException;
import java.net.HttpURLConnection;
import java.net.InetAddress;
import java.net.Proxy;
import java.net.ServerSocket;
import java.net.URL;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;

/** Ports on 127.0.0.1. */
public final class Loopback {
  public static final String HOST = "127.0.0.1";

  /**
   * Below the kernel's ephemeral range, so that no outgoing connection takes the port of a server that is restarting.
   * The random start keeps JVMs apart, and counting up keeps apart servers that have not started yet.
   */
  private static final AtomicInteger NEXT_PORT = new AtomicInteger(ThreadLocalRandom.current().nextInt(17_000, 31_000));

  private Loopback() {}

  /** The first of {@code count} consecutive free ports. */
  public static int freePorts(int count) {
    while (true) {
      int first = NEXT_PORT.getAndAdd(count);
      if (IntStream.range(first, first + count).allMatch(Loopback::isFree)) {
        return first;
      }
    }
  }

  static boolean answersOk(int port, String path) {
    try {
      HttpURLConnection request = (HttpURLConnection) new URL("http", HOST, port, path).openConnection(Proxy.NO_PROXY);
      request.setReadTimeout(5_000);
      request.setRequestProperty("Connection", "close");
      int status = request.getResponseCode();
      request.disconnect();
      return status == HttpURLConnection.HTTP_OK;
    } catch (IOException notYet) {
      return false;
    }
  }

  private static boolean isFree(int port) {
    try (ServerSocket socket = new ServerSocket(port, 1, InetAddress.getByName(HOST))) {
      return socket.isBound();
    } catch (IOException taken) {
      return false;
    }
  }
}
