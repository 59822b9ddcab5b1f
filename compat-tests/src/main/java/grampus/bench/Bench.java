package grampus.bench;

import grampus.harness.Arguments;
import grampus.harness.Authority;
import grampus.harness.Meter;
import grampus.harness.Server;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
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
  private final Options options;
  private final Journal journal;
  private boolean hasFailed;

  /** Workloads that agree on it share a process. */
  private record Setup(List<String> arguments, boolean hasTls) {}

  private Bench(Options options, Journal journal) {
    this.options = options;
    this.journal = journal;
  }

  public static void main(String[] arguments) throws IOException, InterruptedException {
    Options options = Arguments.parse(arguments, Options.USAGE, Options::read);
    Journal journal = new Journal(options);
    Bench bench = new Bench(options, journal);
    bench.run();
    Map<Contender, Results> results = new EnumMap<>(Contender.class);
    results.putAll(options.saved());
    results.putAll(journal.results());
    Report report = new Report(options, results);
    System.out.writeBytes(report.markdown().getBytes(StandardCharsets.UTF_8));
    System.out.flush();
    if (options.chart() != null) {
      Files.writeString(options.chart(), report.chart());
    }
    System.exit(bench.hasFailed ? 1 : 0);
  }

  private void run() throws IOException, InterruptedException {
    for (Contender contender : options.contenders()) {
      Map<Setup, List<Workload>> bySetup = options.workloads().stream().collect(Collectors.groupingBy(
          each -> new Setup(contender.argumentsFor(each, options), each.isOverTls()), LinkedHashMap::new,
          Collectors.toList()));
      for (Map.Entry<Setup, List<Workload>> process : bySetup.entrySet()) {
        try (Server server = contender.tuned(process.getKey().arguments(), options)) {
          if (process.getKey().hasTls()) {
            new Authority(server.scratch("keys")).issue("bench", Authority.LOOPBACK_NAMES)
                .secure(server, "bench.p12", "trust.p12");
          }
          run(process.getValue(), contender, server.start());
        }
      }
    }
    for (Group group : options.groups()) {
      for (Contender contender : options.contenders()) {
        run(group, contender);
      }
    }
  }

  private void run(Group group, Contender contender) throws IOException, InterruptedException {
    String title = contender + ": " + group.name();
    System.err.println(title);
    long start = System.nanoTime();
    Figures figures = new Figures();
    try {
      group.method().measure(contender, options, figures);
      System.err.printf(Locale.ROOT, "%s took %.0f s%n", title, (System.nanoTime() - start) / 1e9);
    } catch (IOException | RuntimeException e) {
      fail(title, e);
    }
    journal.add(contender, group, figures);
  }

  private void run(List<Workload> workloads, Contender contender, Server server)
      throws IOException, InterruptedException {
    System.err.println(contender + " has pid " + server.pid());
    try (Fixture fixture = new Fixture(server, options.rows())) {
      Driver driver = new Driver(server, fixture);
      for (Workload workload : workloads) {
        String title = contender + ": " + workload.name();
        long start = System.nanoTime();
        try {
          contender.describeTable(fixture, workload, options);
          Measurement measurement = driver.warmUpAndMeasure(workload, options,
              () -> System.err.println(title + " is timed from now, in pid " + server.pid()));
          journal.add(contender, workload, measurement, new Meter(server.pid()).peakResidentMegabytes());
          System.err.printf(Locale.ROOT, "%s, %.2f us of CPU a %s (took %.0f s)%n", title,
              measurement.cpuMicrosPerOperation(), workload.operation(), (System.nanoTime() - start) / 1e9);
        } catch (IOException | RuntimeException e) {
          fail(title, e);
          journal.addFailure(contender, workload);
          if (ProcessHandle.of(server.pid()).isEmpty()) {
            throw new IOException(contender + " has exited. Its log:\n" + server.log(), e);
          }
        }
      }
    }
  }

  private void fail(String title, Exception cause) {
    hasFailed = true;
    System.err.println(title + " FAILED");
    cause.printStackTrace();
  }
}
