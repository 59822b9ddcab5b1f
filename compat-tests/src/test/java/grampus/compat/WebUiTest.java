package grampus.compat;

import static grampus.compat.Fixture.schema;
import static org.apache.hadoop.hbase.util.Bytes.toBytes;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import grampus.harness.Checkout;
import grampus.harness.Child;
import grampus.harness.Cluster;
import grampus.harness.Rows;
import grampus.harness.Server;
import grampus.harness.Workers;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.util.Bytes;
import org.junit.jupiter.api.Test;

/** Chromium opens every page of a cluster under load. Its screenshots are left in {@code target/screenshots}. */
class WebUiTest {
  private static final String MARKUP = "<img src=x onerror=alert(1)><b>\"'&amp;</script>";
  private static final int ROWS = 40_000;
  /** How long the charts are given to fill. */
  private static final int WARM_UP_SECONDS = Integer.getInteger("grampus.ui.seconds", 0);

  @Test
  void everyPageShowsWhatIsThereAndMarkupStaysText() throws Exception {
    try (Cluster cluster = Cluster.of(2, "--memory", "2GiB", "-D", "hbase.ipc.warn.response.size=1000000");
        Fixture hbase = new Fixture(cluster); Workers workers = new Workers()) {
      Server lost = cluster.add().start();
      lost.kill();
      Admins.await(1, () -> hbase.admin.listDeadServers().size());
      Table events = hbase.create(schema(TableName.valueOf("events"), "f"), splits(2000, 1));
      Table orders = hbase.create(schema(TableName.valueOf("orders"), "f"), splits(24, 1.5));
      Table markup = hbase.create(schema(TableName.valueOf("users"), "fg").setValue(MARKUP, MARKUP), MARKUP, "m");
      // A large answer on each node.
      for (String row : List.of("0" + MARKUP, MARKUP, "n" + MARKUP)) {
        markup.put(Cells.put(row, "f:q=" + "v".repeat(1_100_000)));
        markup.get(Cells.get(row));
      }
      events.put(Rows.puts(IntStream.range(0, ROWS / 10).map(row -> row * 10)));
      orders.put(Rows.puts(IntStream.range(0, ROWS)));
      keepBusy(workers, events, orders);
      Thread.sleep(WARM_UP_SECONDS * 1000L);

      Path ui = Checkout.path("compat-tests/ui");
      Child.run(new ProcessBuilder(Checkout.path("scripts/npm-tools").toString()));
      // Last, since its flushes are listed for only a minute.
      hbase.admin.snapshot("nightly", orders.getName());
      String chromium = Child.run(new ProcessBuilder("sh", "-c", "command -v chromium")).strip();
      String shown = Child.run(new ProcessBuilder("node", ui.resolve("drive.js").toString(), chromium,
          "http://127.0.0.1:" + hbase.server.httpPort() + "/",
          Files.createDirectories(Checkout.path("target/screenshots")).toString(),
          "overview", "activity", "regions", "tables", "tables/users", "tables/events", "nodes", "snapshots"));
      assertEquals(List.of(), Stream.of("Regions\n2,027", "Bucket requests a second", "The busiest", "From the start",
          MARKUP + " = " + MARKUP, "the start\t" + MARKUP, "Show 1,800 more", "Dead",
          "Master\tServing", "nightly\torders",
          "Flushing orders", MARKUP + "\t" + System.getProperty("user.name") + " at ")
          .filter(text -> !shown.contains(text)).toList(), shown);
      assertTrue(Pattern.compile("2,000 regions, [\\d.]+ (B|KiB|MiB)").matcher(shown).find(), shown);
    }
  }

  /** Each table gets a hot spot. */
  private static void keepBusy(Workers workers, Table events, Table orders) {
    workers.repeat(() -> {
      int first = ThreadLocalRandom.current().nextInt(15) + ROWS * 7 / 10;
      events.put(Rows.puts(IntStream.range(first, first + 5)));
      Thread.sleep(5);
    });
    workers.repeat(() -> {
      int first = (int) Math.min(ROWS - 10, Math.abs(ThreadLocalRandom.current().nextGaussian(0.3, 0.07) * ROWS));
      Rows.scan(orders, new Scan().withStartRow(Rows.key(first)).setLimit(10), IntStream.range(first, first + 10),
          Rows::verify);
      orders.get(Cells.get(Bytes.toString(Rows.key(first))).addFamily(toBytes("f")));
      Thread.sleep(2);
    });
  }

  /** A greater power makes the regions less even. */
  private static String[] splits(int regions, double power) {
    return IntStream.range(1, regions).map(region -> (int) Math.round(ROWS * Math.pow(1.0 * region / regions, power)))
        .mapToObj(row -> Bytes.toString(Rows.key(row))).toArray(String[]::new);
  }
}
