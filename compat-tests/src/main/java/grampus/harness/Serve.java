package grampus.harness;

import java.io.IOException;
import java.util.List;
import java.util.Locale;

/**
 * Runs a command against a new server and exits with its status: {@code Serve directory|bucket|cluster|hbase
 * COMMAND...}. Each {@code {port}} in the command becomes the server's ZooKeeper port.
 */
public final class Serve {
  private Serve() {}

  public static void main(String[] arguments) throws IOException, InterruptedException {
    int status;
    try (Server server = Server.of(Server.Kind.valueOf(arguments[0].toUpperCase(Locale.ROOT))).start()) {
      List<String> command = List.of(arguments).subList(1, arguments.length).stream()
          .map(word -> word.replace("{port}", "" + server.zookeeperPort())).toList();
      status = new ProcessBuilder(command).inheritIO().start().waitFor();
      if (status != 0) {
        System.err.print("The server's log:\n" + server.log());
      }
    }
    System.exit(status);
  }
}
