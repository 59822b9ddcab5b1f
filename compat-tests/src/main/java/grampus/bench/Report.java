package grampus.bench;

import grampus.bench.Figures.Better;
import grampus.bench.Results.Line;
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
  private record Column(String title, Better better, ToDoubleFunction<Line> figure) {
    ToDoubleFunction<Results> of(Workload workload) {
      return results -> figure.applyAsDouble(results.line(workload));
    }
  }

  private static final Column CPU = new Column("Server CPU per operation, µs", Better.LOWER, Line::cpuMicros);
  private static final List<Column> COLUMNS = List.of(
      new Column("Operations/s", Better.HIGHER, Line::operationsPerSecond),
      new Column("p50 of a call, µs", Better.LOWER, Line::p50Micros),
      new Column("p99 of a call, µs", Better.LOWER, Line::p99Micros),
      CPU);

  private final Map<Contender, Results> results;
  private final List<Workload> workloads;
  private final List<Group> groups;
  private final StringBuilder text = new StringBuilder();

  /** Of what was asked for, all that some server has been through. */
  Report(Options options, Map<Contender, Results> results) {
    this.results = results;
    workloads = options.workloads().stream()
        .filter(each -> results.values().stream().anyMatch(result -> result.lines.containsKey(each.name()))).toList();
    groups = options.groups().stream()
        .filter(each -> results.values().stream().anyMatch(result -> result.tables.containsKey(each.name()))).toList();
  }

  String markdown() {
    text.setLength(0);
    legend();
    if (!workloads.isEmpty()) {
      workloads();
      unfinishedWarmUps();
      peak();
    }
    groups.forEach(this::group);
    return text.toString();
  }

  String chart() {
    List<Chart.Panel> panels = new ArrayList<>();
    sections().forEach(section -> panels.add(new Chart.Panel(section.name(), section.workloads().stream()
        .map(workload -> new Chart.Bar(workload.name(), ratio(CPU.of(workload), CPU.better()))).toList())));
    panels.add(new Chart.Panel("all", List.of(new Chart.Bar("geometric mean", mean(CPU)))));
    return Chart.svg("HBase's server CPU per operation over Grampus's" + (runs().size() > 1 ? ", from different runs"
        : ""), panels);
  }

  private List<Section> sections() {
    return Section.ALL.stream()
        .map(section -> new Section(section.name(), section.workloads().stream().filter(workloads::contains).toList()))
        .filter(section -> !section.workloads().isEmpty()).toList();
  }

  private List<String> runs() {
    return results.values().stream().flatMap(result -> result.runs(workloads, groups).stream()).distinct().toList();
  }

  private void legend() {
    text.append("Figures are for ")
        .append(compares() ? "HBase / Grampus (how many times better Grampus is)" : results.keySet().iterator().next());
    List<String> runs = runs();
    if (runs.size() > 1) {
      text.append(". **They are not from the same run.**\n\n");
      results.forEach((contender, result) ->
          text.append("- " + contender + ": " + String.join("; ", result.runs(workloads, groups)) + ".\n"));
    } else {
      text.append(runs.isEmpty() ? ". There are none.\n" : ", from one run: " + runs.get(0) + ".\n");
    }
  }

  private void workloads() {
    List<String> titles = new ArrayList<>(List.of("Workload", "Calls at once", "Operation"));
    COLUMNS.forEach(column -> titles.add(column.title()));
    boolean hasFloors = groups.contains(Group.FLOORS) && results.containsKey(Contender.GRAMPUS);
    if (hasFloors) {
      titles.add("Floor, µs (Grampus over it)");
    }
    header(titles);
    for (Section section : sections()) {
      row(List.of("**" + section.name() + "**"));
      for (Workload workload : section.workloads()) {
        List<String> cells = new ArrayList<>(List.of(workload.name(), "" + workload.threads(), workload.operation()));
        COLUMNS.forEach(column -> cells.add(cell(column.of(workload), column.better())));
        if (hasFloors) {
          cells.add(floor(workload));
        }
        row(cells);
      }
    }
    if (compares()) {
      List<String> cells = new ArrayList<>(List.of("**geometric mean**", "", ""));
      COLUMNS.forEach(column -> cells.add(times(mean(column))));
      row(cells);
    }
  }

  private String floor(Workload workload) {
    Results grampus = results.get(Contender.GRAMPUS);
    double micros = Floor.of(workload).cpuMicros(workload, grampus.figures(Group.FLOORS));
    return number(micros, 2) + " (" + times(grampus.line(workload).cpuMicros() / micros) + ")";
  }

  private double mean(Column column) {
    return Math.exp(workloads.stream().mapToDouble(workload -> Math.log(ratio(column.of(workload), column.better())))
        .average().orElse(Double.NaN));
  }

  private void unfinishedWarmUps() {
    results.forEach((contender, result) -> {
      String compiling = workloads.stream()
          .filter(workload -> result.line(workload).compilerShare() > WarmUp.WARM_COMPILER_SHARE)
          .map(workload -> workload.name() + " " + Math.round(100 * result.line(workload).compilerShare()) + "%")
          .collect(Collectors.joining(", "));
      if (!compiling.isEmpty()) {
        text.append("\n" + contender + "'s JIT compiler, not counted, was still busy: " + compiling + ".\n");
      }
    });
  }

  private void peak() {
    text.append("\nResident at peak, MB: ").append(cell(result -> workloads.stream()
        .mapToDouble(workload -> result.line(workload).peakMegabytes()).max().orElseThrow(), Better.LOWER))
        .append(".\n");
  }

  private void group(Group group) {
    header(List.of(group.name(), ""));
    results.values().stream().flatMap(result -> result.figures(group).labels().stream()).distinct().forEach(
        label -> row(List.of(label.text(), cell(result -> result.figures(group).median(label), label.better()))));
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

  static String times(double ratio) {
    return Double.isFinite(ratio) ? number(ratio, 2) + "×" : "none";
  }

  private static String number(double value, int significantDigits) {
    if (Double.isNaN(value)) {
      return "missing";
    }
    BigDecimal rounded = new BigDecimal(value, new MathContext(significantDigits));
    return String.format(Locale.ROOT, "%,." + Math.max(0, rounded.scale()) + "f", rounded);
  }
}
