package grampus.bench;

import grampus.harness.Server;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.EnumMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Collectors;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;

/**
 * Runs the same workloads against real HBase and Grampus, one process at a time. The report goes to standard output
 * and progress to standard error. A wrong answer or an error fails its workload, and the run once the rest is done.
 */
public final class Bench {
  private Bench() {}

  public static void main(String[] arguments) throws IOException, InterruptedException {
    Options options = parse(arguments);
    Map<Contender, Results> results = new EnumMap<>(Contender.class);
    for (Contender contender : options.contenders()) {
      results.put(contender, new Results());
      Map<List<String>, List<Workload>> byArguments = options.workloads().stream().collect(
          Collectors.groupingBy(each -> contender.arguments(each, options), LinkedHashMap::new, Collectors.toList()));
      for (Map.Entry<List<String>, List<Workload>> group : byArguments.entrySet()) {
        try (Server server = contender.tuned(group.getKey(), options)) {
          run(group.getValue(), contender, server.start(), options, results.get(contender));
        }
      }
    }
    // Last, when the client is warm.
    if (options.starts() > 0) {
      for (Contender contender : options.contenders()) {
        System.err.println(contender + ": starts");
        results.get(contender).startup = Startup.measure(contender, options);
      }
    }
    System.out.writeBytes(Report.markdown(options, results).getBytes(StandardCharsets.UTF_8));
    System.out.flush();
    boolean complete =
        results.values().stream().allMatch(each -> each.measurements.size() == options.workloads().size());
    System.exit(complete ? 0 : 1);
  }

  private static Options parse(String[] arguments) {
    if (List.of(arguments).contains("--help")) {
      System.out.println(Options.USAGE);
      System.exit(0);
    }
    try {
      return Options.parse(arguments);
    } catch (IllegalArgumentException e) {
      System.err.println(e.getMessage() + "\n" + Options.USAGE);
      System.exit(2);
      throw e;
    }
  }

  private static void run(List<Workload> workloads, Contender contender, Server server, Options options,
      Results results) throws IOException, InterruptedException {
    Meter meter = new Meter(server.pid());
    try (Connection connection = ConnectionFactory.createConnection(server.configuration())) {
      Fixture fixture = new Fixture(connection, options.rows());
      Driver driver = new Driver(meter, fixture);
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
          System.err.println(" FAILED");
          e.printStackTrace();
          if (ProcessHandle.of(server.pid()).isEmpty()) {
            throw new IOException(contender + " has exited. Its log:\n" + server.log(), e);
          }
        }
      }
    }
    results.peakMegabytes = Math.max(results.peakMegabytes, meter.peakResidentMegabytes());
  }
}
