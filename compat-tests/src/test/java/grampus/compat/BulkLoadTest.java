package grampus.compat;

import static grampus.compat.Cells.F;
import static grampus.compat.Cells.Q;
import static org.apache.hadoop.hbase.util.Bytes.toBytes;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import grampus.harness.Checkout;
import grampus.harness.Server;
import grampus.harness.Server.Kind;
import java.io.IOException;
import java.nio.file.Files;
import java.util.List;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hbase.DoNotRetryIOException;
import org.apache.hadoop.hbase.KeyValue;
import org.apache.hadoop.hbase.client.ClusterConnection;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.SecureBulkLoadClient;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.io.hfile.HFile;
import org.apache.hadoop.hbase.io.hfile.HFileContextBuilder;
import org.apache.hadoop.hbase.tool.BulkLoadHFiles;
import org.apache.hadoop.hbase.util.Pair;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The stock tool loads files from a disk and from HDFS, and the server refuses what it must. */
class BulkLoadTest {
  @TempDir
  java.nio.file.Path folder;

  @OnEveryServer
  void loadedCellsBeatEarlierWritesAndLoseToLaterOnes(Fixture hbase) throws IOException {
    Table table = hbase.create(Fixture.schema("fg"), "m");
    table.put(Cells.put("a", "f:q@1=earlier"));
    Path root = new Path(folder.resolve("a b%20").toUri());
    write(hbase, new Path(root, "f/1"), "f", "a", "b");
    write(hbase, new Path(root, "g/2"), "g", "b", "x");
    BulkLoadHFiles.create(hbase.configuration()).bulkLoad(table.getName(), root);
    table.put(Cells.put("b", "f:q@1=later"));
    assertEquals(List.of("a f:q=loaded", "b f:q=later g:q=loaded", "x g:q=loaded"), Cells.scan(table, new Scan()));
    assertTrue(Files.exists(folder.resolve("a b%20/f/1")));
  }

  @OnEveryStorage
  void filesComeFromHdfsAndStayThere(Kind kind) throws IOException {
    try (Fixture hbase = new Fixture(Server.shared(kind))) {
      Table table = hbase.create(Fixture.schema("f"));
      Path root = new Path(Hdfs.shared().uri() + "/loads/" + table.getName());
      write(hbase, new Path(root, "f/1"), "f", "a", "b");
      BulkLoadHFiles.create(hbase.configuration()).bulkLoad(table.getName(), root);
      assertEquals(List.of("a f:q=loaded", "b f:q=loaded"), Cells.scan(table, new Scan()));
      assertTrue(root.getFileSystem(hbase.configuration()).exists(new Path(root, "f/1")));
    }
  }

  /** The tool would need Amazon's SDK only to list the files, so this makes its call. */
  @Test
  void filesComeFromABucketButNotFromOurOwnPrefix() throws IOException {
    try (Server server = Server.bucket().start(); Fixture other = new Fixture(server);
        Fixture hbase = new Fixture(Server.shared(Kind.BUCKET))) {
      Table source = other.create(Fixture.schema("f"));
      source.put(Cells.put("a", "f:q=1"));
      other.admin.flush(source.getName());
      String firstFile = server.data().replace("s3:", "s3a:") + "/data/" + server.tableFiles().toFile().list()[0];
      Table table = hbase.create(Fixture.schema("f"));
      assertTrue(load(hbase, table, firstFile));
      assertEquals("f:q=1", Cells.read(table, "a"));
      assertRefused("the server's own data", other, source, firstFile);
    }
  }

  @Test
  void aBadFileOrPathIsRefusedAndNothingChanges() throws IOException {
    java.nio.file.Path outside = Checkout.newFolder("outside");
    try (Server server = Server.directory("--external-root", folder.toString()).start();
        Fixture hbase = new Fixture(server)) {
      Table table = hbase.create(Fixture.schema("f"), "m");
      String good = write(hbase, new Path(folder + "/good"), "f", "a");
      assertFalse(load(hbase, table, good, write(hbase, new Path(folder + "/wide"), "f", "a", "x")));
      assertRefused("family 'g'", hbase, table, good, write(hbase, new Path(folder + "/other"), "g", "a"));
      assertRefused("is missing", hbase, table, good, folder + "/missing");
      assertRefused("--external-root", hbase, table, good, write(hbase, new Path(outside + "/file"), "f", "a"));
      byte[] bytes = Files.readAllBytes(folder.resolve("good"));
      bytes[50] ^= 1;
      assertRefused("is damaged", hbase, table, good, Files.write(folder.resolve("flipped"), bytes).toString());
      assertEquals(List.of(), Cells.scan(table, new Scan()));
      try (Stream<java.nio.file.Path> copies = Files.list(server.dataDirectory().resolve("data"))) {
        assertEquals(List.of(), copies.toList());
      }
    } finally {
      Checkout.deleteFolder(outside);
    }
  }

  private static void assertRefused(String cause, Fixture hbase, Table table, String... files) {
    String message = assertThrows(DoNotRetryIOException.class, () -> load(hbase, table, files)).getMessage();
    assertTrue(message.contains(cause), message);
  }

  private static boolean load(Fixture hbase, Table table, String... files) throws IOException {
    return load(hbase.connection, table, "token", files);
  }

  /** Into family f of the first region. */
  static boolean load(Connection connection, Table table, String token, String... files) throws IOException {
    var location = table.getRegionLocator().getRegionLocation(new byte[0]);
    return new SecureBulkLoadClient(connection.getConfiguration(), table).secureBulkLoadHFiles(
        ((ClusterConnection) connection).getClient(location.getServerName()),
        Stream.of(files).map(file -> Pair.newPair(F, file)).toList(), location.getRegion().getRegionName(), true, null,
        token);
  }

  static String write(Fixture hbase, Path path, String family, String... rows) throws IOException {
    Configuration configuration = hbase.configuration();
    try (HFile.Writer writer = HFile.getWriterFactoryNoCache(configuration)
        .withPath(path.getFileSystem(configuration), path)
        .withFileContext(new HFileContextBuilder().build()).create()) {
      for (String row : rows) {
        writer.append(new KeyValue(toBytes(row), toBytes(family), Q, 1, toBytes("loaded")));
      }
    }
    return path.toString();
  }
}
