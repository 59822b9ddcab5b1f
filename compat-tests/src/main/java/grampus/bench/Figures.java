package grampus.bench;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** What one {@link Group} measured of one server. A figure that is given several times counts by its median. */
final class Figures {
  enum Better {
    HIGHER, LOWER
  }

  record Label(String text, Better better) {}

  private final Map<Label, List<Double>> samples = new LinkedHashMap<>();

  void cost(String label, double value) {
    add(new Label(label, Better.LOWER), value);
  }

  void rate(String label, double value) {
    add(new Label(label, Better.HIGHER), value);
  }

  /** The throughput and the server's CPU. */
  void work(String name, String operation, Measurement measurement) {
    rate(name + ", " + operation + "s/s", measurement.operationsPerSecond());
    cost(name + ", server CPU per " + operation + ", µs", measurement.cpuMicrosPerOperation());
  }

  Set<Label> labels() {
    return samples.keySet();
  }

  /** NaN if the figure is missing. */
  double median(Label label) {
    double[] sorted = samples.getOrDefault(label, List.of(Double.NaN)).stream().mapToDouble(x -> x).sorted().toArray();
    return (sorted[(sorted.length - 1) / 2] + sorted[sorted.length / 2]) / 2;
  }

  void add(Label label, double value) {
    samples.computeIfAbsent(label, absent -> new ArrayList<>()).add(value);
  }
}
