package grampus.bench;

import grampus.harness.Checkout;
import grampus.harness.Child;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** The Rust programs of bench/. They start on this JVM's core. */
final class Tools {
  private Tools() {}

  /** Runs one to its end, and returns the figures that it printed, in order. */
  static Map<String, Double> run(String name, List<String> arguments) throws IOException {
    Path folder = Checkout.path(Objects.requireNonNullElse(System.getenv("BENCH_TOOLS"), "target/release"));
    List<String> command = new ArrayList<>(List.of(folder.resolve(name).toString()));
    command.addAll(arguments);
    Map<String, Double> figures = new LinkedHashMap<>();
    Child.run(new ProcessBuilder(command)).lines().map(line -> line.split("\t"))
        .forEach(line -> figures.put(line[0], Double.valueOf(line[1])));
    return figures;
  }

  /** The one to which scripts/bench has pinned this JVM. */
  static String clientCore() throws IOException {
    return Files.readAllLines(Path.of("/proc/self/status")).stream()
        .filter(line -> line.startsWith("Cpus_allowed_list:")).findFirst().orElseThrow().split("\\s+")[1];
  }
}
