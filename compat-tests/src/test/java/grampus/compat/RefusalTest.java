package grampus.compat;

import static grampus.compat.Cells.F;
import static grampus.compat.Cells.Q;
import static grampus.compat.Cells.get;
import static grampus.compat.Cells.put;
import static grampus.compat.Cells.read;
import static grampus.compat.Cells.scan;
import static grampus.compat.Fixture.schema;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertLinesMatch;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import grampus.harness.Server;
import grampus.harness.Server.Kind;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.hbase.CompareOperator;
import org.apache.hadoop.hbase.DoNotRetryIOException;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.filter.Filter;
import org.apache.hadoop.hbase.filter.FilterBase;
import org.apache.hadoop.hbase.filter.FilterList;
import org.apache.hadoop.hbase.filter.RegexStringComparator;
import org.apache.hadoop.hbase.filter.ValueFilter;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

/** What cannot be done is refused with its cause, by an exception that the client does not retry. */
class RefusalTest {
  /** No server has this class. */
  public static final class HomeMadeFilter extends FilterBase {}

  @OnEveryServer
  void anUnknownFilterClass(Fixture hbase) throws IOException {
    Table table = hbase.create(schema("f"));
    assertRefused("HomeMadeFilter", () -> table.get(get("r").setFilter(new HomeMadeFilter())));
    assertRefused("HomeMadeFilter", () -> scan(table, new Scan().setFilter(new FilterList(new HomeMadeFilter()))));
  }

  @OnEveryServer
  void anOversizeCell(Fixture hbase) throws IOException {
    try (Fixture unchecked = new Fixture(hbase.server, "hbase.client.keyvalue.maxsize=0")) {
      Table table = unchecked.create(schema("f"));
      assertRefused("exceeds limit of 10485760 bytes",
          () -> table.put(put("r", "f:small=v").addColumn(F, Q, new byte[10 << 20])));
      assertEquals("", read(table, "r"));
    }
  }

  @OnEveryStorage
  void aRunawayRegex(Kind kind) throws IOException {
    try (Fixture hbase = new Fixture(Server.shared(kind))) {
      Table table = hbase.create(schema("f"));
      table.put(put("r", "f:q=" + "a".repeat(100) + "!b"));
      String pattern = "^(a|aa)+\\1b";
      Filter filter = new ValueFilter(CompareOperator.EQUAL, new RegexStringComparator(pattern));
      assertRefused("(a|aa)+", () -> scan(table, new Scan().setFilter(filter)));
      assertRefused("(a|aa)+", () -> table.get(get("r").setFilter(filter)));
      assertTrue(table.exists(get("r")));
    }
  }

  @OnEveryStorage
  void anUnimplementedAdminCall(Kind kind) throws IOException {
    try (Fixture hbase = new Fixture(Server.shared(kind))) {
      assertRefused("ExecProcedureWithRet", () -> hbase.admin.execProcedureWithReturn("any", "any", Map.of()));
    }
  }

  @Test
  void aMissingBucket() throws IOException {
    assertStartRefused("no-such-bucket", Server.bucket().data("s3://no-such-bucket/prefix"));
  }

  @Test
  void badCredentials() throws IOException {
    assertStartRefused("credentials", Server.bucket().environment("AWS_SECRET_ACCESS_KEY", "wrong"));
    assertStartRefused("credentials", Server.bucket().environment("AWS_ACCESS_KEY_ID", "unknown"));
  }

  private static void assertRefused(String cause, Executable call) {
    String message = assertThrows(DoNotRetryIOException.class, call).getMessage();
    assertTrue(message.contains(cause), message);
  }

  private static void assertStartRefused(String cause, Server server) throws IOException {
    try (server) {
      assertNotEquals(0, server.launch().awaitExit());
      assertLinesMatch(List.of(".*" + cause + ".*"), server.log().lines().toList(), server.log());
    }
  }
}
