package grampus.bench;

import grampus.bench.Results.Line;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.EnumMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * A run's measurements, as lines of text with tabs between their fields. Every line has the format's version, so that
 * files can be joined. The report is made from these lines, so it is the same when it is made again from their file.
 *
 * <pre>
 * 1 | server | run | workload | name | operations/s | p50 µs | p99 µs | CPU µs | compiler's share | peak MB
 * 1 | server | run | group    | name | label | HIGHER or LOWER is better | value
 * </pre>
 */
final class Journal {
  private static final String VERSION = "1";

  private final Path file;
  private final String run;
  private final Map<Contender, Results> results = new EnumMap<>(Contender.class);

  Journal(Options options) {
    file = options.save();
    run = String.format(Locale.ROOT, "%s, %,d rows, %,d MiB, %d s a workload",
        Instant.now().truncatedTo(ChronoUnit.SECONDS), options.rows(), options.memoryMebibytes(),
        options.time().toSeconds());
    options.contenders().forEach(contender -> results.put(contender, new Results()));
  }

  /** Whatever is wrong with the file is an {@link IllegalArgumentException}. */
  static Map<Contender, Results> read(Path file) {
    List<String> lines;
    try {
      lines = Files.readAllLines(file);
    } catch (IOException e) {
      throw new IllegalArgumentException("cannot read " + file + ": " + e, e);
    }
    Map<Contender, Results> results = new EnumMap<>(Contender.class);
    for (int i = 0; i < lines.size(); i++) {
      try {
        if (!lines.get(i).isBlank()) {
          parse(lines.get(i), results);
        }
      } catch (IllegalArgumentException e) {
        throw new IllegalArgumentException(file + ", line " + (i + 1) + ": " + e.getMessage(), e);
      }
    }
    if (results.isEmpty()) {
      throw new IllegalArgumentException(file + " has no measurements");
    }
    return results;
  }

  Map<Contender, Results> results() {
    return results;
  }

  void add(Contender contender, Workload workload, Measurement measurement, double peakMegabytes) throws IOException {
    add(contender, workload, new Line(run, measurement.operationsPerSecond(), measurement.latencyMicros(0.5),
        measurement.latencyMicros(0.99), measurement.cpuMicrosPerOperation(), measurement.server().compilerShare(),
        peakMegabytes));
  }

  /** So that no earlier figure stands in for it. */
  void addFailure(Contender contender, Workload workload) throws IOException {
    add(contender, workload, Line.missing(run));
  }

  void add(Contender contender, Group group, Figures figures) throws IOException {
    for (Figures.Label label : figures.labels()) {
      write(contender, "group", group.name(), label.text(), label.better(), figures.median(label));
    }
  }

  private void add(Contender contender, Workload workload, Line line) throws IOException {
    write(contender, "workload", workload.name(), line.operationsPerSecond(), line.p50Micros(), line.p99Micros(),
        line.cpuMicros(), line.compilerShare(), line.peakMegabytes());
  }

  private void write(Contender contender, Object... fields) throws IOException {
    String line = Stream.concat(Stream.of(VERSION, contender.name(), run), Stream.of(fields))
        .map(field -> field instanceof Double number ? "" + number.floatValue() : field.toString())
        .collect(Collectors.joining("\t"));
    parse(line, results);
    if (file != null) {
      Files.writeString(file, line + "\n", StandardOpenOption.CREATE, StandardOpenOption.APPEND);
    }
  }

  private static void parse(String line, Map<Contender, Results> all) {
    String[] fields = line.split("\t");
    boolean isWorkload = fields.length == 11 && fields[3].equals("workload");
    boolean isGroup = fields.length == 8 && fields[3].equals("group");
    if (!fields[0].equals(VERSION) || !isWorkload && !isGroup) {
      throw new IllegalArgumentException("not a measurement as --save writes it, in version " + VERSION);
    }
    Results results = all.computeIfAbsent(Contender.valueOf(fields[1]), absent -> new Results());
    String run = fields[2];
    String name = fields[4];
    if (isWorkload) {
      double[] numbers = Stream.of(fields).skip(5).mapToDouble(Double::parseDouble).toArray();
      results.lines.put(name, new Line(run, numbers[0], numbers[1], numbers[2], numbers[3], numbers[4], numbers[5]));
    } else {
      Results.Table table = results.tables.compute(name,
          (key, old) -> old != null && old.run().equals(run) ? old : new Results.Table(run, new Figures()));
      table.figures().add(new Figures.Label(fields[5], Figures.Better.valueOf(fields[6])),
          Double.parseDouble(fields[7]));
    }
  }
}
