package grampus.connectors;

import grampus.harness.Checkout;
import grampus.harness.Child;
import grampus.harness.Server;
import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/**
 * Runs the programs of {@code compat-tests/connectors}: {@code Suite [directory] [bucket] [hbase] [CONNECTOR]...}.
 * The default is every connector, against Grampus on a directory. Real HBase proves the programs.
 */
public final class Suite {
  private Suite() {}

  public static void main(String[] arguments) throws IOException {
    List<String> names = new ArrayList<>(List.of(arguments));
    List<Server.Kind> kinds = Stream.of(Server.Kind.values()).filter(kind -> names.remove(kind.toString())).toList();
    List<Connector> connectors = choose(names);
    int failed = 0;
    for (Server.Kind kind : kinds.isEmpty() ? List.of(Server.Kind.DIRECTORY) : kinds) {
      Map<Map<String, String>, List<Connector>> byServer = new LinkedHashMap<>();
      for (Connector connector : connectors) {
        Map<String, String> environment = kind == Server.Kind.HBASE ? connector.hbaseEnvironment() : Map.of();
        byServer.computeIfAbsent(environment, any -> new ArrayList<>()).add(connector);
      }
      for (Map<String, String> environment : byServer.keySet()) {
        try (Server server = Server.of(kind)) {
          environment.forEach(server::environment);
          server.start();
          for (Connector connector : byServer.get(environment)) {
            failed += passes(connector, server) ? 0 : 1;
          }
        }
      }
    }
    System.exit(failed == 0 ? 0 : 1);
  }

  private static List<Connector> choose(List<String> names) {
    List<String> known = Connector.ALL.stream().map(Connector::name).toList();
    if (!known.containsAll(names)) {
      System.err.println("Each of " + names + " must be a server " + List.of(Server.Kind.values())
          + " or a connector " + known);
      System.exit(2);
    }
    return Connector.ALL.stream().filter(connector -> names.isEmpty() || names.contains(connector.name())).toList();
  }

  private static boolean passes(Connector connector, Server server) {
    Instant start = Instant.now();
    try {
      ProcessBuilder program = connector.prepare(server.zookeeperPort(), "-XX:TieredStopAtLevel=1");
      program.environment().putAll(Map.of("SERVER_KIND", server.toString(), "SERVER_DATA", server.data(),
          "SERVER_ADDRESS", "127.0.0.1:" + server.rpcPort(), "GRAMPUS_BINARY", Checkout.grampusBinary().toString()));
      Child.run(program);
      long seconds = Duration.between(start, Instant.now()).toSeconds();
      System.out.println("ok      " + connector.name() + " on " + server + " in " + seconds + " s");
      return true;
    } catch (IOException e) {
      System.out.println("FAILED  " + connector.name() + " on " + server + ": " + e);
      return false;
    }
  }
}
