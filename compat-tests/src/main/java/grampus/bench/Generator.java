package grampus.bench;

import grampus.harness.Meter;
import grampus.harness.Rows;
import grampus.harness.Server;
import java.io.IOException;
import java.net.InetAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.hadoop.hbase.client.RegionInfo;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.util.Bytes;

/** Runs the Rust load generator on a fixture's table. */
final class Generator {
  /** What to call, as the generator's options. */
  record Traffic(List<String> options) {
    /** A closed loop, on several connections so that the server has work while the generator reads its replies. */
    static Traffic peak(int putPercent) {
      return new Traffic(List.of()).and("--put-percent", putPercent).and("--connections", 4).and("--depth", 64);
    }

    /** An open loop on one connection, as from one Java process. */
    static Traffic steady(int putPercent, long rate) {
      return new Traffic(List.of()).and("--put-percent", putPercent).and("--rate", rate).and("--depth", MAX_QUEUED);
    }

    Traffic and(String option, Object value) {
      return new Traffic(Stream.concat(options.stream(), Stream.of(option, value.toString())).toList());
    }
  }

  /** What the generator printed, and what the server used meanwhile. */
  record Run(Map<String, Double> figures, Meter.Usage server) {
    double get(String name) {
      return figures.get(name);
    }

    double perSecond(String name) {
      return get(name) / get("seconds");
    }

    /** A peak. The compilers' share shows whether the warm-up was long enough. */
    void report(String name, Figures report) {
      report.rate(name + ", calls/s", perSecond("calls"));
      report.cost(name + ", server CPU per call, µs", server.workNanos() / 1e3 / get("calls"));
      report.cost(name + ", JIT compilers' share of all CPU, %", 100 * server.compilerShare());
    }
  }

  private static final int MAX_QUEUED = 1024;
  private static final int BATCH_ROWS = 1000;
  private static final Duration WARM_UP_ROUND = Duration.ofSeconds(1);

  private final Server server;
  private final Fixture fixture;
  private final WarmUp warmUp;
  private int runs;

  Generator(Server server, Fixture fixture) {
    this.server = server;
    this.fixture = fixture;
    warmUp = new WarmUp(List.of(new Meter(server.pid())));
  }

  /** An unstarted server with buffered writes, which queues all that the generator has in flight. */
  static Server server(Contender contender, Options options) {
    Server server = contender.tuned(contender.arguments(Workload.Sync.BUFFERED, options), options);
    return contender == Contender.HBASE ? server.setting("hbase.ipc.server.max.callqueue.length", 2 * MAX_QUEUED)
        : server;
  }

  /** Runs until the server compiles no more, or the limit has passed. */
  void warmUp(Traffic traffic, int rows, Duration limit) throws IOException, InterruptedException {
    warmUp.run(System.nanoTime() + limit.toNanos(), round -> {
      run(traffic, rows, WARM_UP_ROUND);
      // Runs start from rest, so two must be warm.
      return WARM_UP_ROUND.dividedBy(2);
    });
  }

  /** Calls on random rows below {@code rows}, once the server is idle. */
  Run run(Traffic traffic, int rows, Duration time) throws IOException, InterruptedException {
    String address = InetAddress.getLoopbackAddress().getHostAddress() + ":" + server.rpcPort();
    List<String> arguments = new ArrayList<>(traffic.and("--server", address)
        .and("--rows", rows).and("--seconds", time.toSeconds()).and("--seed", runs++).options());
    for (RegionInfo region : fixture.regions().list()) {
      arguments.addAll(List.of("--region", number(region.getStartKey()) + ":" + region.getRegionNameAsString()));
    }
    warmUp.awaitIdle();
    Meter meter = new Meter(server.pid());
    Meter.Usage before = meter.usage();
    return new Run(Tools.run("load", arguments), meter.since(before));
  }

  /** Fills the empty table, however it is split, and leaves its rows flushed and cached. */
  void fill(int rows) throws IOException {
    try (Table table = fixture.table()) {
      for (int first = 0; first < rows; first += BATCH_ROWS) {
        table.put(Rows.puts(IntStream.range(first, Math.min(rows, first + BATCH_ROWS))));
      }
      fixture.regions().flush();
      Rows.verifyAll(table, rows);
    }
  }

  /** That of the row with this key, or 0 for the empty key. */
  static int number(byte[] key) {
    return Integer.parseInt("0" + Bytes.toString(key).replaceAll("\\D", ""));
  }
}
