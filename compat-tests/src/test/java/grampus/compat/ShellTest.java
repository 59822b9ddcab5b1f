package grampus.compat;

import static org.junit.jupiter.api.Assertions.assertLinesMatch;

import grampus.harness.Checkout;
import grampus.harness.Child;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.io.TempDir;

/** Types the commands of a transcript into the stock shell. Each expected line is literal text or a regex. */
class ShellTest {
  private static final Path TRANSCRIPT = Checkout.path("compat-tests/src/test/resources/shell-transcript.txt");
  private static final String PROMPT = "> ";

  @OnEveryServer
  void printsWhatItPrintsForHBase(Fixture hbase, @TempDir Path folder) throws IOException {
    List<String> expected = Files.readAllLines(TRANSCRIPT);
    Path typed = Files.write(folder.resolve("typed"),
        expected.stream().filter(line -> line.startsWith(PROMPT)).map(line -> line.replaceFirst(PROMPT, "")).toList());
    ProcessBuilder shell = new ProcessBuilder(
        Checkout.path("scripts/stock/shell").toString(), "" + hbase.server.zookeeperPort());
    shell.redirectInput(typed.toFile()).environment().put("TZ", "UTC");

    List<String> printed = Child.run(shell).lines()
        .map(line -> line.replaceFirst("^hbase:\\d+:0> ", PROMPT).replaceAll(" +", " ").strip())
        .dropWhile(banner -> !banner.startsWith(PROMPT))
        .filter(line -> !line.isEmpty() && !line.startsWith("Took ")).toList();
    assertLinesMatch(expected, printed, String.join("\n", printed));
  }
}
