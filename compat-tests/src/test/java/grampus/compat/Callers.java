package grampus.compat;

import static grampus.compat.Fixture.schema;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import grampus.harness.Loopback;
import grampus.harness.Rows;
import grampus.harness.Server;
import java.io.IOException;
import java.net.Socket;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.HConstants;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.client.TableDescriptor;
import org.apache.hadoop.hbase.security.User;
import org.apache.hadoop.util.StringUtils;

/** What the tests of authentication do as one user or another. Settings are the client's, each {@code key=value}. */
final class Callers {
  private Callers() {}

  static Connection connect(Server server, User user, List<String> settings) throws IOException {
    Configuration configuration = server.configuration();
    configuration.setInt(HConstants.HBASE_CLIENT_PAUSE, 10);
    settings.stream().map(setting -> setting.split("=", 2)).forEach(parts -> configuration.set(parts[0], parts[1]));
    return ConnectionFactory.createConnection(configuration, user);
  }

  /** Makes a table, with values on both sides of every frame's size. Returns whom the server took for its creator. */
  static String work(Server server, User user, String... settings) throws IOException {
    try (Connection connection = connect(server, user, List.of(settings)); Admin admin = connection.getAdmin()) {
      TableDescriptor schema = schema("f").build();
      admin.createTable(schema, new byte[][] {Rows.key(150)});
      Table table = connection.getTable(schema.getTableName());
      table.put(Rows.puts(IntStream.range(0, 300)));
      Rows.scan(table, new Scan(), IntStream.range(0, 300), Rows::verify);
      for (int size : new int[] {1, 16_384, 65_000, 700_000}) {
        table.put(Cells.put("r", "f:q=" + "v".repeat(size)));
        assertEquals(size, table.get(Cells.get("r")).value().length);
      }
      String procedures = admin.getProcedures();
      int owner = procedures.lastIndexOf("\"owner\":\"") + "\"owner\":\"".length();
      return procedures.substring(owner, procedures.indexOf('"', owner));
    }
  }

  static void assertRefused(String cause, Server server, User user, String... settings) throws IOException {
    List<String> all = Stream.concat(Stream.of(settings), Stream.of("hbase.client.retries.number=0")).toList();
    try (Connection connection = connect(server, user, all)) {
      Exception refusal = assertThrows(IOException.class, () -> connection.getAdmin().listTableNames());
      assertTrue(StringUtils.stringifyException(refusal).contains(cause), StringUtils.stringifyException(refusal));
    }
  }

  /** All that a port answers to these bytes. */
  static String answer(int port, byte[] bytes) throws IOException {
    try (Socket socket = new Socket(Loopback.HOST, port)) {
      socket.getOutputStream().write(bytes);
      socket.shutdownOutput();
      return new String(socket.getInputStream().readAllBytes(), ISO_8859_1);
    }
  }

  static void assertHas(String expected, String text) {
    assertTrue(text.contains(expected), text);
  }
}
