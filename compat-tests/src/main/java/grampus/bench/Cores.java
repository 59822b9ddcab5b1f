package grampus.bench;

import grampus.bench.Generator.Run;
import grampus.harness.Child;
import grampus.harness.Regions;
import grampus.harness.Rows;
import grampus.harness.Server;
import java.io.IOException;
import java.time.Duration;
import java.util.stream.IntStream;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.client.TableDescriptor;

/** What a second core adds to the peak on several regions, though the generator takes its share of that core. */
final class Cores {
  private record Peaks(Run gets, Run puts) {}

  private static final int REGIONS = 8;

  private Cores() {}

  static void measure(Contender contender, Options options, Figures figures) throws IOException, InterruptedException {
    String both = options.serverCore() + "," + Tools.clientCore();
    Peaks two;
    Peaks one;
    try (Server server = Generator.server(contender, options).launcher("taskset", "--cpu-list", both).start()) {
      two = peaks(contender, server, options, options.warmUpLimit().dividedBy(2));
      if (contender == Contender.HBASE) {
        // A new process would have to be warmed up again. Its pools do not depend much on the cores.
        Child.run(new ProcessBuilder("taskset", "--all-tasks", "--pid", "--cpu-list", options.serverCore(),
            "" + server.pid()));
      } else {
        server.stop();
        server.launcher("taskset", "--cpu-list", options.serverCore()).start();
      }
      one = peaks(contender, server, options, options.warmUpLimit().dividedBy(10));
    }
    report("cached get", one.gets(), two.gets(), figures);
    report("buffered put", one.puts(), two.puts(), figures);
  }

  private static void report(String name, Run one, Run two, Figures figures) {
    one.report(name + ", 1 core", figures);
    two.report(name + ", 2 cores", figures);
    figures.rate(name + ", cores busy of 2", two.server().cpuNanos() / 1e9 / two.get("seconds"));
    figures.rate(name + ", gain from the second core", two.perSecond("calls") / one.perSecond("calls"));
  }

  /** Leaves no table behind. */
  private static Peaks peaks(Contender contender, Server server, Options options, Duration warmUpLimit)
      throws IOException, InterruptedException {
    // A table of half the size keeps the group short.
    int rows = options.rows() / 2;
    try (Fixture fixture = new Fixture(server, rows)) {
      Peak.describeForGets(contender, fixture);
      fixture.makeEmpty();
      Regions regions = fixture.regions();
      TableDescriptor descriptor = regions.admin().getDescriptor(regions.table());
      drop(regions);
      regions.admin().createTable(descriptor,
          IntStream.range(1, REGIONS).mapToObj(n -> Rows.key(rows / REGIONS * n)).toArray(byte[][]::new));
      Generator generator = new Generator(server, fixture);
      generator.fill(rows);

      generator.warmUp(Peak.GETS, rows, warmUpLimit);
      Run gets = generator.run(Peak.GETS, rows, options.time());
      generator.warmUp(Peak.PUTS, rows, warmUpLimit);
      regions.flush();
      Run puts = generator.run(Peak.PUTS, rows, options.time());
      try (Table table = fixture.table()) {
        Rows.verifyAll(table, rows);
      }
      drop(regions);
      return new Peaks(gets, puts);
    }
  }

  private static void drop(Regions regions) throws IOException {
    regions.admin().disableTable(regions.table());
    regions.admin().deleteTable(regions.table());
  }
}
