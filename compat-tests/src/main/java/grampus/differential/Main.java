package grampus.differential;

import grampus.harness.Server.Kind;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** Compares Grampus with real HBase, and prints each disagreement as a short script. Exits with 1 if there is any. */
public final class Main {
  private static final String USAGE = """
      usage: scripts/java grampus.differential.Main --histories N [--seed S] [--shrink FAILURES] [--subject hbase]
             scripts/java grampus.differential.Main --replay FILE [--subject hbase]""";
  private static final int LONG_RUN = 1000;
  private static final int SHRINKERS = 3;

  private Main() {}

  public static void main(String[] arguments) throws IOException {
    Map<String, String> options = new HashMap<>();
    for (int i = 0; i + 1 < arguments.length; i += 2) {
      options.put(arguments[i], arguments[i + 1]);
    }
    if (options.size() * 2 != arguments.length
        || !Set.of("--histories", "--seed", "--shrink", "--replay", "--subject").containsAll(options.keySet())
        || !options.getOrDefault("--subject", "hbase").equals("hbase")
        || options.containsKey("--histories") == options.containsKey("--replay")) {
      System.err.println(USAGE);
      System.exit(2);
    }
    boolean passed;
    boolean brief = Integer.parseInt(options.getOrDefault("--histories", "0")) < LONG_RUN;
    try (Servers servers = new Servers(options.containsKey("--subject") ? Kind.HBASE : Kind.DIRECTORY, brief)) {
      passed = run(servers.sides(), options);
    }
    System.exit(passed ? 0 : 1);
  }

  static boolean run(List<Side> sides, Map<String, String> options) throws IOException {
    if (options.containsKey("--replay")) {
      return replay(sides, Path.of(options.get("--replay")));
    }
    return explore(sides, Integer.parseInt(options.get("--histories")),
        Long.parseLong(options.getOrDefault("--seed", "1")), Integer.parseInt(options.getOrDefault("--shrink", "3")));
  }

  private static boolean explore(List<Side> sides, int histories, long firstSeed, int toShrink) throws IOException {
    Campaign campaign = new Campaign(sides);
    campaign.play(histories, firstSeed, Math.max(toShrink, 1), progress -> System.out.println("# " + progress));
    campaign.failures().forEach(failure -> System.out.println("\n" + failure.lastStep()));
    try (Threads threads = new Threads(SHRINKERS)) {
      threads.forEach(campaign.failures().stream().limit(toShrink).toList(),
          failure -> System.out.println("\n" + Shrinker.shrink(sides, failure)));
    }
    System.out.println("# " + campaign.coverage());
    List<String> gaps = campaign.coverage().gaps();
    if (!gaps.isEmpty()) {
      System.out.println("# too few histories to see these both accept and reject: " + gaps);
    }
    return campaign.failures().isEmpty() && gaps.isEmpty();
  }

  /** Prints the scripts of a file with HBase's answers, whatever answers the file has. */
  private static boolean replay(List<Side> sides, Path file) throws IOException {
    boolean agreed = true;
    for (Script.Case next : Script.parse(Files.readString(file))) {
      Outcome outcome = Arena.playAlone(sides, next.script());
      System.out.println("# " + next.name() + "\n" + outcome);
      agreed &= !outcome.differs();
    }
    return agreed;
  }
}
