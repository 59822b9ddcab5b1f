package grampus.bench;

import grampus.harness.Arguments;
import grampus.harness.Meter;
import grampus.harness.Server;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.EnumMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Collectors;

/**
 * Runs the same workloads against real HBase and Grampus, one process at a time. The report goes to standard output
 * and progress to standard error. A wrong answer or an error fails its workload or group, and the run at its end.
 */
public final class Bench {
  private Bench() {}

  public static void main(String[] arguments) throws IOException, InterruptedException {
    Options options = Arguments.parse(arguments, Options.USAGE, Options::read);
    Map<Contender, Results> results = new EnumMap<>(Contender.class);
    for (Contender contender : options.contenders()) {
      results.put(contender, new Results());
      Map<List<String>, List<Workload>> byArguments = options.workloads().stream().collect(Collectors.groupingBy(
          each -> contender.arguments(each.sync(), options), LinkedHashMap::new, Collectors.toList()));
      for (Map.Entry<List<String>, List<Workload>> group : byArguments.entrySet()) {
        try (Server server = contender.tuned(group.getKey(), options)) {
          run(group.getValue(), contender, server.start(), options, results.get(contender));
        }
      }
    }
    for (Group group : options.groups()) {
      for (Contender contender : options.contenders()) {
        run(group, contender, options, results.get(contender));
      }
    }
    System.out.writeBytes(Report.markdown(options, results).getBytes(StandardCharsets.UTF_8));
    System.out.flush();
    System.exit(results.values().stream().anyMatch(each -> each.hasFailed) ? 1 : 0);
  }

  private static void run(Group group, Contender contender, Options options, Results results)
      throws InterruptedException {
    System.err.print(contender + ": " + group.name());
    long start = System.nanoTime();
    results.figures.put(group, new Figures());
    try {
      group.method().measure(contender, options, results.figures.get(group));
      System.err.printf(Locale.ROOT, " (took %.0f s)%n", (System.nanoTime() - start) / 1e9);
    } catch (IOException | RuntimeException e) {
      fail(results, e);
    }
  }

  private static void fail(Results results, Exception cause) {
    results.hasFailed = true;
    System.err.println(" FAILED");
    cause.printStackTrace();
  }

  private static void run(List<Workload> workloads, Contender contender, Server server, Options options,
      Results results) throws IOException, InterruptedException {
    Meter meter = new Meter(server.pid());
    try (Fixture fixture = new Fixture(server, options.rows())) {
      Driver driver = new Driver(server, fixture);
      for (Workload workload : workloads) {
        System.err.print(contender + ": " + workload.name());
        long start = System.nanoTime();
        try {
          contender.describeTable(fixture, workload, options);
          driver.warmUp(workload, options.warmUpLimit());
          Measurement measurement = driver.measure(workload, options.time());
          results.measurements.put(workload, measurement);
          System.err.printf(Locale.ROOT, ", %.2f us of CPU a %s (took %.0f s)%n", measurement.cpuMicrosPerOperation(),
              workload.operation(), (System.nanoTime() - start) / 1e9);
        } catch (IOException | RuntimeException e) {
          fail(results, e);
          if (ProcessHandle.of(server.pid()).isEmpty()) {
            throw new IOException(contender + " has exited. Its log:\n" + server.log(), e);
          }
        }
      }
    }
    results.peakMegabytes = Math.max(results.peakMegabytes, meter.peakResidentMegabytes());
  }
}
