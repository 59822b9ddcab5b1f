package grampus.differential;

import grampus.harness.Arguments;
import grampus.harness.Server.Kind;
import grampus.harness.Threads;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** Compares Grampus with real HBase, and prints each disagreement as a short script. Exits with 1 if there is any. */
public final class Main {
  private static final String USAGE = """
      usage: scripts/java grampus.differential.Main --histories N [--seed S] [--shrink FAILURES] [--subject hbase]
             scripts/java grampus.differential.Main --replay FILE [--subject hbase]""";
  private static final int SHRINKERS = 3;

  private record Options(int histories, int seed, int toShrink, String replay, Kind subject) {
    static Options read(Arguments given) {
      if (given.has("--histories") == given.has("--replay")) {
        throw new IllegalArgumentException("give either --histories or --replay");
      }
      return new Options(given.number("--histories", 0, 1), given.number("--seed", 1, 0),
          given.number("--shrink", 3, 0), given.text("--replay"),
          given.one("--subject", List.of(Kind.HBASE), Kind::name, Kind.DIRECTORY));
    }
  }

  private Main() {}

  public static void main(String[] arguments) throws IOException {
    Options options = Arguments.parse(arguments, USAGE, Options::read);
    boolean passed;
    try (Servers servers = new Servers(options.subject, options.histories < Campaign.LONG_RUN)) {
      passed = options.replay != null ? replay(servers.sides(), Path.of(options.replay))
          : explore(servers.sides(), options.histories, options.seed, options.toShrink);
    }
    System.exit(passed ? 0 : 1);
  }

  private static boolean explore(List<Side> sides, int histories, long firstSeed, int toShrink) throws IOException {
    Campaign campaign = new Campaign(sides);
    campaign.play(histories, firstSeed, Math.max(toShrink, 1), progress -> System.out.println("# " + progress));
    campaign.failures().forEach(failure -> System.out.println("\n" + failure.lastStep()));
    try (Threads threads = new Threads(SHRINKERS)) {
      threads.forEach(campaign.failures().stream().limit(toShrink).toList(),
          failure -> System.out.println("\n" + Shrinker.shrink(sides, failure)));
    }
    campaign.coverage().forEach(line -> System.out.println("# " + line));
    List<String> gaps = campaign.gaps();
    if (!gaps.isEmpty()) {
      System.out.println("# too few histories to meet these: " + gaps);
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
