package grampus.compat;

import static grampus.compat.Cells.put;
import static grampus.compat.Fixture.schema;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import grampus.harness.Checkout;
import grampus.harness.Child;
import grampus.harness.Plugins;
import grampus.harness.Regions;
import grampus.harness.Server;
import grampus.harness.Server.Kind;
import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hbase.thirdparty.com.google.gson.JsonObject;
import org.apache.hbase.thirdparty.com.google.gson.JsonParser;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** {@code /metrics}, {@code /jmx}, and what {@code monitoring/} makes of them. */
class MonitoringTest {
  @Test
  void countersMatchAKnownWorkload() throws Exception {
    try (Server server = Server.bucket("--cache-size", "0").start(); Fixture hbase = new Fixture(server)) {
      Table table = hbase.create(schema("f"));
      table.put(put("warm", "f:q=v"));
      Regions regions = new Regions(hbase.admin, table.getName());
      regions.flush();
      byte[] region = regions.list().get(0).getRegionName();
      Map<String, Double> before = metrics(server);
      for (int i = 0; i < 7; i++) {
        table.put(put("r" + i, "f:q=v"));
      }
      table.put(IntStream.range(0, 20).mapToObj(i -> put("s" + i, "f:q=v")).toList());
      hbase.admin.flushRegion(region);
      hbase.admin.flushRegion(region);
      for (int i = 0; i < 5; i++) {
        Cells.read(table, "r" + i);
      }
      assertThrows(IOException.class, () -> table.put(put("r", "nowhere:q=v")));
      Map<String, Double> after = metrics(server);
      after.replaceAll((name, value) -> value - before.get(name));

      // For each flush the client has also got a row of meta.
      Map<String, Double> expected = new TreeMap<>(Map.of(
          "grampus_call_seconds_count{method=\"Get\"}", 7.0, "grampus_call_seconds_count{method=\"Mutate\"}", 8.0,
          "grampus_call_seconds_count{method=\"Multi\"}", 1.0, "grampus_failed_calls_total{method=\"Mutate\"}", 1.0,
          "grampus_written_rows_total", 27.0, "grampus_read_rows_total", 7.0, "grampus_flushes_total", 1.0,
          "grampus_cache_misses_total", 1.0, "grampus_store_files", 1.0, "grampus_failed_bucket_requests_total", 0.0));
      assertEquals(expected, expected.keySet().stream().collect(Collectors.toMap(name -> name, after::get)));
      assertEquals(after.get("grampus_store_file_bytes"), after.get("grampus_flushed_bytes_total"));
      assertTrue(after.get("grampus_cache_hits_total") >= 4, after.toString());
      assertTrue(after.get("grampus_bucket_request_seconds_count{verb=\"PUT\"}") >= 10, after.toString());
    }
  }

  @Test
  void promtoolAcceptsTheMetricsTheRulesAndTheDashboardsQueries() throws Exception {
    Server server = Server.shared(Kind.DIRECTORY);
    String promtool = Checkout.tool("promtool");
    Path page = Files.writeString(server.scratch("metrics"), fetch(server.httpPort(), "/metrics"));
    assertEquals("", Child.run(new ProcessBuilder(promtool, "check", "metrics").redirectInput(page.toFile())));

    Path alerts = Checkout.path("monitoring/alerts.yaml");
    String dashboard = Files.readString(Checkout.path("monitoring/dashboard.json")).replace("$__rate_interval", "1m");
    String queries = Pattern.compile("\"expr\": \".*?\"(?=, \"legend)").matcher(dashboard).results()
        .map(query -> "{\"record\": \"query\", " + query.group() + "}").collect(Collectors.joining(","));
    Path asRules = Files.writeString(server.scratch("rules"), "groups: [{name: all, rules: [" + queries + "]}]");
    Child.run(new ProcessBuilder(promtool, "check", "rules", alerts.toString(), asRules.toString()));
    String known = Files.readString(page);
    assertEquals(List.of(), Pattern.compile("grampus_\\w+").matcher(dashboard + Files.readString(alerts)).results()
        .map(MatchResult::group).filter(name -> !Pattern.compile("(?m)^" + name + "[ {]").matcher(known).find())
        .toList());
  }

  @Test
  @Tag(OnEveryServer.TAG)
  void everyBeanAndAttributeHasItsNameFromHbase() throws Exception {
    Kind kind = Fixture.kinds().findFirst().orElseThrow();
    try (Server server = Server.of(kind); Server spare = Server.of(Kind.DIRECTORY)) {
      int port = kind == Kind.HBASE ? spare.httpPort() : server.httpPort();
      // HBase's jar lacks its pages, and it serves nothing without their folders.
      for (String folder : List.of("master", "static")) {
        Files.createDirectories(server.scratch("pages/hbase-webapps/" + folder));
      }
      server.environment("EXTRA_CLASSPATH", Plugins.classPath() + ":" + server.scratch("pages"));
      server.setting("hbase.master.info.port", port).setting("hbase.master.info.bindAddress", "127.0.0.1").start();
      Server grampus = Server.shared(Kind.DIRECTORY);
      for (JsonObject ours : beans(grampus.httpPort(), "*:*")) {
        // For some seconds HBase answers from a cache that it filled before it served.
        Admins.await(List.of(List.of()), () -> beans(port, ours.get("name").getAsString()).stream()
            .map(theirs -> ours.keySet().stream().filter(name -> !theirs.has(name)).toList()).toList());
      }
      JsonObject master = beans(port, "Hadoop:name=Master,sub=Server,*").get(0);
      assertEquals("true", master.get("tag.isActiveMaster").getAsString());
      assertEquals(0, master.get("numDeadRegionServers").getAsInt());
    }
  }

  private static List<JsonObject> beans(int port, String pattern) throws IOException {
    return JsonParser.parseString(fetch(port, "/jmx?qry=" + pattern)).getAsJsonObject().getAsJsonArray("beans")
        .asList().stream().map(bean -> bean.getAsJsonObject()).toList();
  }

  private static Map<String, Double> metrics(Server server) throws IOException {
    return fetch(server.httpPort(), "/metrics").lines().filter(line -> !line.startsWith("#"))
        .map(line -> line.split(" ")).collect(Collectors.toMap(parts -> parts[0], parts -> Double.valueOf(parts[1])));
  }

  private static String fetch(int port, String path) throws IOException {
    try (InputStream in = URI.create("http://127.0.0.1:" + port + path).toURL().openStream()) {
      return Bytes.toString(in.readAllBytes());
    }
  }
}
