package grampus.bench;

import java.util.LinkedHashMap;
import java.util.Map;

/** What was measured of one server. A workload that failed has no measurement. */
final class Results {
  final Map<Workload, Measurement> measurements = new LinkedHashMap<>();
  double peakMegabytes;
  final Map<Group, Figures> figures = new LinkedHashMap<>();
  boolean hasFailed;
}
