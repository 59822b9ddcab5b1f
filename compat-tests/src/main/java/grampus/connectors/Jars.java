package grampus.connectors;

import grampus.harness.Checkout;
import grampus.harness.Child;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Predicate;
import java.util.stream.Stream;

/** Maven artifacts that are resolved together, and which of the resulting jars are wanted, by file name. */
public record Jars(List<String> artifacts, Predicate<String> isWanted) {
  static Jars of(String... artifacts) {
    return new Jars(List.of(artifacts), name -> true);
  }

  Jars only(String regex) {
    return new Jars(artifacts, name -> name.matches(regex));
  }

  Jars without(String regex) {
    return new Jars(artifacts, name -> !name.matches(regex));
  }

  static String classPath(List<Jars> groups) throws IOException {
    List<String> paths = new ArrayList<>();
    for (Jars group : groups) {
      List<String> command = new ArrayList<>(List.of(Checkout.path("scripts/stock/classpath").toString()));
      command.addAll(group.artifacts);
      Stream.of(Child.run(new ProcessBuilder(command)).split(":"))
          .filter(path -> group.isWanted.test(Path.of(path).getFileName().toString())).forEach(paths::add);
    }
    return String.join(":", paths);
  }
}
