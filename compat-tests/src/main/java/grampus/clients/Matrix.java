package grampus.clients;

import grampus.harness.Child;
import grampus.harness.Server;
import java.io.IOException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;
import org.apache.hadoop.hbase.util.Bytes;

/** Runs each client's program against each kind of server. {@code scripts/test-clients} describes the arguments. */
public final class Matrix {
  /** Some clients retry for ever. */
  private static final String TIME_LIMIT = "120s";

  private Matrix() {}

  public static void main(String[] arguments) throws IOException {
    List<String> prefixes = new ArrayList<>(List.of(arguments));
    List<Server.Kind> kinds = Stream.of(Server.Kind.values()).filter(kind -> prefixes.remove(kind.toString())).toList();
    if (kinds.isEmpty()) {
      kinds = List.of(Server.Kind.DIRECTORY, Server.Kind.BUCKET);
    }
    Map<Client, List<String>> commands = new LinkedHashMap<>();
    for (Client client : choose(prefixes)) {
      commands.put(client, client.install());
    }

    int failed = 0;
    for (Server.Kind kind : kinds) {
      try (Server server = Server.of(kind).start()) {
        for (Client client : commands.keySet()) {
          try {
            run(client, commands.get(client), server);
            System.out.println("ok      " + client.name() + " on " + kind);
          } catch (IOException e) {
            failed++;
            System.out.println("FAILED  " + client.name() + " on " + kind + ": " + e);
          }
        }
      }
    }
    System.out.println(kinds.size() * commands.size() - failed + " passed, " + failed + " failed");
    System.exit(failed == 0 ? 0 : 1);
  }

  private static List<Client> choose(List<String> prefixes) {
    List<Client> all = Client.all();
    for (String prefix : prefixes) {
      if (all.stream().noneMatch(client -> client.name().startsWith(prefix))) {
        System.err.println(prefix + " is neither a server " + List.of(Server.Kind.values()) + " nor a client "
            + all.stream().map(Client::name).toList());
        System.exit(2);
      }
    }
    return all.stream().filter(client -> prefixes.isEmpty() || prefixes.stream().anyMatch(client.name()::startsWith))
        .toList();
  }

  private static void run(Client client, List<String> program, Server server) throws IOException {
    TableName table = TableName.valueOf(client.name());
    List<String> command = new ArrayList<>(List.of("timeout", "--verbose", TIME_LIMIT));
    command.addAll(program);
    command.addAll(List.of("" + server.zookeeperPort(), "" + server.masterPort(), table.toString()));
    if (client.scope() == Client.Scope.WHOLE_LIFE) {
      Child.run(new ProcessBuilder(command));
      return;
    }
    try (Connection connection = ConnectionFactory.createConnection(server.configuration());
        Admin admin = connection.getAdmin()) {
      admin.createTable(
          TableDescriptorBuilder.newBuilder(table)
              .setColumnFamily(ColumnFamilyDescriptorBuilder.of("a"))
              .setColumnFamily(ColumnFamilyDescriptorBuilder.of("b"))
              .build(),
          Bytes.toByteArrays(new String[] {"row-10", "row-20"}));
      Child.run(new ProcessBuilder(command));
      admin.disableTable(table);
      admin.deleteTable(table);
    }
  }
}
