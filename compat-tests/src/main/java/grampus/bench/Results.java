package grampus.bench;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;

/** What was measured of one server, by the names of workloads and groups. Each part says which run it is from. */
final class Results {
  /** A workload's figures. They are NaN if it failed. */
  record Line(String run, double operationsPerSecond, double p50Micros, double p99Micros, double cpuMicros,
      double compilerShare, double peakMegabytes) {
    static Line missing(String run) {
      return new Line(run, Double.NaN, Double.NaN, Double.NaN, Double.NaN, Double.NaN, Double.NaN);
    }
  }

  record Table(String run, Figures figures) {}

  final Map<String, Line> lines = new HashMap<>();
  final Map<String, Table> tables = new HashMap<>();

  Line line(Workload workload) {
    return lines.getOrDefault(workload.name(), Line.missing(null));
  }

  Figures figures(Group group) {
    return table(group).figures();
  }

  List<String> runs(List<Workload> workloads, List<Group> groups) {
    return Stream.concat(workloads.stream().map(each -> line(each).run()),
        groups.stream().map(each -> table(each).run())).filter(Objects::nonNull).distinct().toList();
  }

  private Table table(Group group) {
    return tables.getOrDefault(group.name(), new Table(null, new Figures()));
  }
}
