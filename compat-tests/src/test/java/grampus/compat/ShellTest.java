package grampus.compat;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertLinesMatch;

import grampus.harness.Checkout;
import grampus.harness.Child;
import grampus.harness.Plugins;
import grampus.harness.Server;
import grampus.harness.Server.Kind;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import java.util.zip.ZipFile;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * Types the commands of a transcript into the stock shell, and compares what it prints, with times, ids and addresses
 * replaced by their names. The transcript's first lines say how it is written.
 */
class ShellTest {
  private static final String TRANSCRIPT = "shell-transcript";
  private static final String PROMPT = "> ";
  private static final Pattern CONDITION = Pattern.compile("^(hbase|grampus|one|three)\\| ");
  private static final Pattern NOISE = Pattern.compile("|at .*|Caused by: .*|\\.\\.\\. \\d+ more|For usage .*");
  /** Regexes and their replacements, in order. */
  private static final String[][] VARYING = {
    {"^Took [\\d.]+ seconds", ""},
    {"^\\s*hbase:\\d+:0> ", PROMPT},
    {"\\s+", " "},
    {"(localhost|127\\.0\\.0\\.1)(,\\d+,\\d+|:\\d+( \\d{13})?)", "SERVER"},
    {"\\d{13}\\.[0-9a-f]{32}\\.|\\b[0-9a-f]{32}\\b|0x[0-9a-f]+", "ID"},
    {"20\\d\\d-\\d\\d-\\d\\d[ T]\\d\\d:\\d\\d:\\d\\d(\\.\\d+| \\+0000| UTC)?", "TIME"},
    {"org\\.apache\\.hadoop\\.hbase\\.", "~."},
  };

  @OnEveryKind
  void printsWhatItPrintsForHBase(Kind kind, @TempDir Path folder) throws Exception {
    try (Server server = Server.of(kind)) {
      Future<?> restart = start(server, folder);
      play(TRANSCRIPT, server);
      restart.get();
    }
  }

  static void play(String name, Server server) throws IOException {
    List<String> transcript = transcript(name);
    Kind kind = server.kind();
    Set<String> own = Set.of(kind == Kind.HBASE ? "hbase" : "grampus", kind == Kind.CLUSTER ? "three" : "one");
    List<String> expected = transcript.stream().map(CONDITION::matcher)
        .filter(line -> !line.lookingAt() || own.contains(line.group(1))).map(line -> line.replaceFirst("")).toList();
    Path typed = Files.write(server.scratch("typed"), transcript.stream()
        .filter(line -> line.startsWith(PROMPT)).map(line -> line.substring(PROMPT.length())).toList());

    ProcessBuilder shell =
        new ProcessBuilder(Checkout.path("scripts/stock/shell").toString(), "" + server.zookeeperPort());
    shell.redirectInput(typed.toFile()).environment().put("TZ", "UTC");
    List<String> printed = Child.run(shell).lines().map(ShellTest::scrub).dropWhile(line -> !line.startsWith(PROMPT))
        .filter(line -> !NOISE.matcher(line).matches()).toList();
    Path saved = Files.write(Checkout.path("compat-tests/target/" + name + "-" + kind + ".txt"), printed);
    assertLinesMatch(expected, printed, "The output is in " + saved);
  }

  @Test
  void theTranscriptUsesEveryCommand() throws IOException {
    Set<String> commands = commands();
    assertEquals(168, commands.size());
    transcript(TRANSCRIPT).stream().filter(line -> line.startsWith(PROMPT)).flatMap(ShellTest::commandsIn)
        .forEach(commands::remove);
    assertEquals(Set.of(), commands);
  }

  @Test
  void theDocsNameEveryCommandThatDiffers() throws IOException {
    String docs = Files.readString(Checkout.path("docs/compatibility.md"));
    Set<String> commands = commands();
    String typed = "";
    for (String line : transcript(TRANSCRIPT)) {
      typed = line.startsWith(PROMPT) ? line : typed;
      if (differs(line)) {
        assertEquals(List.of(), commandsIn(typed).filter(commands::contains)
            .filter(command -> !docs.contains("`" + command + "`")).toList());
      }
    }
  }

  /** Grampus ends at {@code stop_regionserver}, so it is started once more, for {@code stop_master}. */
  private static Future<?> start(Server server, Path folder) throws IOException {
    if (server.kind() == Kind.HBASE) {
      // For processlist. The jar lacks the folders without which its web server does not start.
      Files.createDirectories(folder.resolve("hbase-webapps/regionserver"));
      Files.createDirectories(folder.resolve("hbase-webapps/static"));
      server.environment("EXTRA_CLASSPATH", Plugins.classPath() + ":" + folder)
          .setting("hbase.regionserver.info.port", 0)
          .setting("hbase.regionserver.info.bindAddress", "127.0.0.1");
    }
    ProcessHandle first = ProcessHandle.of(server.start().pid()).orElseThrow();
    FutureTask<?> restart = new FutureTask<>(() -> {
      if (server.kind() != Kind.HBASE) {
        first.onExit().get();
        assertEquals(0, server.awaitExit());
        server.launch();
      }
      return null;
    });
    new Thread(restart).start();
    return restart;
  }

  private static List<String> transcript(String name) throws IOException {
    return Files.readAllLines(Checkout.path("compat-tests/src/test/resources/" + name + ".txt")).stream()
        .filter(line -> !line.isEmpty() && !line.startsWith("# ")).toList();
  }

  private static boolean differs(String line) {
    return line.startsWith("hbase| ") || line.startsWith("grampus| ");
  }

  /** The first word of each statement, or of what it assigns. */
  private static Stream<String> commandsIn(String typed) {
    return Pattern.compile("(?:^>|;| =) (\\w+)").matcher(typed).results().map(match -> match.group(1));
  }

  /** The shell's jar has a file for each. */
  private static Set<String> commands() throws IOException {
    String jars = Child.run(new ProcessBuilder(
        Checkout.path("scripts/stock/classpath").toString(), "org.apache.hbase:hbase-shell:2.4.17"));
    try (ZipFile jar = new ZipFile(jars.split(":")[0])) {
      return jar.stream().map(entry -> Pattern.compile("shell/commands/(\\w+)\\.rb").matcher(entry.getName()))
          .filter(name -> name.matches()).map(name -> name.group(1)).collect(Collectors.toSet());
    }
  }

  private static String scrub(String line) {
    for (String[] rule : VARYING) {
      line = line.replaceAll(rule[0], rule[1]);
    }
    return line.strip();
  }
}
