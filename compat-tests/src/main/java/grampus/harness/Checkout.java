package grampus.harness;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.Objects;
import java.util.stream.Stream;

/** Where things are in the repository. Maven and {@code scripts/java} both name its root. */
public final class Checkout {
  private static final Path ROOT = Path.of(System.getProperty("grampus.checkout", ".")).toAbsolutePath().normalize();

  private Checkout() {}

  public static Path path(String relative) {
    return ROOT.resolve(relative);
  }

  /** The binary under test: {@code $GRAMPUS_BINARY}, or what {@code cargo build --profile quick} leaves. */
  public static Path grampusBinary() {
    return path(Objects.requireNonNullElse(System.getenv("GRAMPUS_BINARY"), "target/quick/grampus"));
  }

  /** A new, empty folder. By default it is under target/, as /tmp is often in memory, where a sync costs nothing. */
  public static Path newFolder(String prefix) {
    Path scratch = path(System.getProperty("grampus.scratch", "target/servers"));
    try {
      return Files.createTempDirectory(Files.createDirectories(scratch), prefix + "-");
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  public static void deleteFolder(Path folder) {
    try (Stream<Path> paths = Files.walk(folder)) {
      for (Path path : paths.sorted(Comparator.reverseOrder()).toList()) {
        Files.delete(path);
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** The path of a program, which the script of that name finds or installs. */
  public static String tool(String name) throws IOException {
    String printed = Child.run(new ProcessBuilder(path("scripts/" + name).toString())).strip();
    return printed.substring(printed.lastIndexOf('\n') + 1);
  }
}
