package grampus.bench;

import grampus.harness.Checkout;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;

/** The CPU of the system calls or the codec alone. No server runs, so the two columns differ only by noise. */
final class Floors {
  static final String UNIT = ", CPU, µs";

  private Floors() {}

  static void measure(Contender contender, Options options, Figures figures) throws IOException {
    Path folder = Checkout.newFolder("floors");
    try {
      Tools.run("floors", List.of("--server-core", options.serverCore(), "--client-core", Tools.clientCore(),
          "--file", folder.resolve("log").toString()))
          .forEach((name, micros) -> figures.cost(name + UNIT, micros));
    } finally {
      Checkout.deleteFolder(folder);
    }
  }
}
