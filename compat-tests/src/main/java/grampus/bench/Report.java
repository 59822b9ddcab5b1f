package grampus.bench;

import grampus.bench.Figures.Better;
import java.math.BigDecimal;
import java.math.MathContext;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.ToDoubleFunction;
import java.util.stream.Collectors;

/** The results as Markdown. NaN stands for a figure that is missing, and spreads to each mean that needs it. */
final class Report {
  private record Column(String title, Better better, ToDoubleFunction<Measurement> figure) {
    ToDoubleFunction<Results> of(Workload workload) {
      return results -> results.measurements.containsKey(workload)
          ? figure.applyAsDouble(results.measurements.get(workload))
          : Double.NaN;
    }
  }

  private static final List<Column> COLUMNS = List.of(
      new Column("Operations/s", Better.HIGHER, Measurement::operationsPerSecond),
      new Column("p50 of a call, µs", Better.LOWER, measurement -> measurement.latencyMicros(0.5)),
      new Column("p99 of a call, µs", Better.LOWER, measurement -> measurement.latencyMicros(0.99)),
      new Column("Server CPU per operation, µs", Better.LOWER, Measurement::cpuMicrosPerOperation));
  private static final double NOTABLE_COMPILER_SHARE = 0.05;

  private final Options options;
  private final Map<Contender, Results> results;
  private final StringBuilder text = new StringBuilder();

  private Report(Options options, Map<Contender, Results> results) {
    this.options = options;
    this.results = results;
  }

  static String markdown(Options options, Map<Contender, Results> results) {
    Report report = new Report(options, results);
    report.legend();
    if (!options.workloads().isEmpty()) {
      report.workloads();
      report.unfinishedWarmUps();
      report.peak();
    }
    options.groups().forEach(report::group);
    return report.text.toString();
  }

  private void legend() {
    text.append(String.format(Locale.ROOT, "%,d rows, %d s a workload. Figures are for %s.\n", options.rows(),
        options.time().toSeconds(),
        compares() ? "HBase / Grampus (how many times better Grampus is)" : options.contenders().get(0)));
  }

  private void workloads() {
    List<String> titles = new ArrayList<>(List.of("Workload", "Threads", "Operation"));
    COLUMNS.forEach(column -> titles.add(column.title()));
    header(titles);
    for (Workload workload : options.workloads()) {
      List<String> cells = new ArrayList<>(List.of(workload.name(), "" + workload.threads(), workload.operation()));
      COLUMNS.forEach(column -> cells.add(cell(column.of(workload), column.better())));
      row(cells);
    }
    if (compares()) {
      List<String> cells = new ArrayList<>(List.of("geometric mean", "", ""));
      for (Column column : COLUMNS) {
        double meanLog = options.workloads().stream()
            .mapToDouble(workload -> Math.log(ratio(column.of(workload), column.better()))).average().orElseThrow();
        cells.add(times(Math.exp(meanLog)));
      }
      row(cells);
    }
  }

  private void unfinishedWarmUps() {
    results.forEach((contender, result) -> {
      List<String> compiling = new ArrayList<>();
      result.measurements.forEach((workload, measurement) -> {
        double share = measurement.server().compilerShare();
        if (share > NOTABLE_COMPILER_SHARE) {
          compiling.add(workload.name() + " " + Math.round(100 * share) + "%");
        }
      });
      if (!compiling.isEmpty()) {
        text.append("\nThe JIT compiler still took part of " + contender + "'s CPU: ")
            .append(String.join(", ", compiling)).append(".\n");
      }
    });
  }

  private void peak() {
    text.append("\nResident at peak, given " + options.memoryMebibytes() + " MiB, MB: ")
        .append(cell(result -> result.peakMegabytes, Better.LOWER)).append(".\n");
  }

  private void group(Group group) {
    header(List.of(group.name(), ""));
    results.values().stream().flatMap(result -> result.figures.get(group).labels().stream()).distinct().forEach(
        label -> row(List.of(label.text(), cell(result -> result.figures.get(group).median(label), label.better()))));
  }

  private boolean compares() {
    return results.size() > 1;
  }

  private String cell(ToDoubleFunction<Results> figure, Better better) {
    String figures = results.values().stream().map(result -> number(figure.applyAsDouble(result), 3))
        .collect(Collectors.joining(" / "));
    return compares() ? figures + " (" + times(ratio(figure, better)) + ")" : figures;
  }

  private double ratio(ToDoubleFunction<Results> figure, Better better) {
    double hbase = figure.applyAsDouble(results.get(Contender.HBASE));
    double grampus = figure.applyAsDouble(results.get(Contender.GRAMPUS));
    return better == Better.HIGHER ? grampus / hbase : hbase / grampus;
  }

  private void header(List<String> titles) {
    text.append('\n');
    row(titles);
    row(Collections.nCopies(titles.size(), "---"));
  }

  private void row(List<String> cells) {
    text.append("| ").append(String.join(" | ", cells)).append(" |\n");
  }

  private static String times(double ratio) {
    return Double.isFinite(ratio) ? number(ratio, 2) + "×" : "none";
  }

  private static String number(double value, int significantDigits) {
    if (Double.isNaN(value)) {
      return "failed";
    }
    BigDecimal rounded = new BigDecimal(value, new MathContext(significantDigits));
    return String.format(Locale.ROOT, "%,." + Math.max(0, rounded.scale()) + "f", rounded);
  }
}
