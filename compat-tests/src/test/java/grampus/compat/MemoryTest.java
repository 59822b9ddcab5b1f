package grampus.compat;

import static grampus.compat.Cells.F;
import static grampus.compat.Fixture.schema;
import static org.apache.hadoop.hbase.util.Bytes.toBytes;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import grampus.harness.Child;
import grampus.harness.Server;
import grampus.harness.Server.Kind;
import java.io.IOException;
import java.util.SplittableRandom;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.CellUtil;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.ResultScanner;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.util.Bytes;

class MemoryTest {
  private static final int MIB = 1 << 20;
  private static final int ROW_MIB = 256;

  @OnEveryStorage
  void aRowLargerThanMemoryStreams(Kind kind) throws IOException {
    try (Server server = Server.of(kind, "--memory", "64MiB").start();
        Fixture hbase = new Fixture(server, "hbase.client.retries.number=100")) {
      Table table = hbase.create(schema("f"));
      for (int column = 0; column < ROW_MIB; column++) {
        table.put(new Put(toBytes("wide")).addColumn(F, toBytes(column), value(column)));
      }

      int column = 0;
      try (ResultScanner scanner = table.getScanner(new Scan().setAllowPartialResults(true))) {
        for (Result part : scanner) {
          for (Cell cell : part.rawCells()) {
            assertEquals(column, Bytes.toInt(CellUtil.cloneQualifier(cell)));
            assertArrayEquals(value(column++), CellUtil.cloneValue(cell));
          }
          long resident = residentMib(server);
          assertTrue(resident < ROW_MIB * 3 / 4, () -> "the server holds " + resident + " MiB");
        }
      }
      assertEquals(ROW_MIB, column);
    }
  }

  private static byte[] value(int column) {
    byte[] value = new byte[MIB];
    new SplittableRandom(column).nextBytes(value);
    return value;
  }

  private static long residentMib(Server server) throws IOException {
    return Long.parseLong(Child.run(new ProcessBuilder("ps", "-o", "rss=", "-p", "" + server.pid())).strip()) / 1024;
  }
}
