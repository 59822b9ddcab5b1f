package grampus.compat;

import static org.junit.jupiter.api.Assertions.assertTrue;

import grampus.connectors.Connector;
import grampus.harness.Checkout;
import grampus.harness.Child;
import grampus.harness.Server;
import java.io.IOException;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;

/** Runs each program of {@code examples/}. */
class ExamplesTest {
  private static final Path EXAMPLES = Checkout.path("examples");

  @Test
  void theExtensionServesItsTest() throws IOException {
    assertPrints("Tests run: 1, Failures: 0", new ProcessBuilder("mvn", "-B", "-f", "java", "test"));
  }

  @Test
  void eachProgramWritesOrReadsItsNotes() throws IOException {
    try (Server server = Server.directory().data("memory:").start()) {
      String quorum = "127.0.0.1:" + server.zookeeperPort();
      assertPrints("[It weaves algebraic patterns]",
          new ProcessBuilder("mvn", "-B", "-q", "-f", "java", "compile", "exec:exec", "-Dquorum=" + quorum));

      String python = server.scratch("venv/bin/python").toString();
      Child.run(new ProcessBuilder("python3", "-m", "venv", server.scratch("venv").toString()));
      assertPrints("hbase-driver", new ProcessBuilder(python, "-m", "pip", "install", "-r", "python/requirements.txt"));
      assertPrints("It was in relay 70", new ProcessBuilder(python, "python/notes.py", quorum));

      Connector spark = new Connector("example", "SparkNotes", 17, Connector.SPARK);
      String shown = Child.run(spark.prepare(EXAMPLES.resolve("spark"), server.zookeeperPort()));
      assertTrue(shown.contains("ada/engine") && shown.contains("grace/moth"), shown);
    }
  }

  private static void assertPrints(String expected, ProcessBuilder command) throws IOException {
    command.directory(EXAMPLES.toFile()).environment().put("GRAMPUS_BINARY", Checkout.grampusBinary().toString());
    String printed = Child.run(command);
    assertTrue(printed.contains(expected), printed);
  }
}
