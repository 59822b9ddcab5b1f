package grampus.differential;

import grampus.harness.Threads;
import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Plays random histories to the sides, a table's worth to a seed. */
final class Campaign {
  static final int LONG_RUN = 1000;
  private static final int HISTORIES_PER_TABLE = 40;

  /** One table is played while the other is made, flushed or dropped. */
  private static final int TABLES_AT_ONCE = 2;

  private final List<Side> sides;
  private final FilterCoverage filters = new FilterCoverage();
  private final StorageCoverage storage = new StorageCoverage();
  private final List<Outcome> failures = new ArrayList<>();
  private final Instant start = Instant.now();
  private int histories;
  private long steps;

  Campaign(List<Side> sides) {
    this.sides = sides;
  }

  /** Stops early once there are enough failures. Each table takes the next seed. */
  void play(int wanted, long firstSeed, int enoughFailures, Consumer<String> progress) throws IOException {
    List<Integer> tables = IntStream.range(0, (wanted - 1) / HISTORIES_PER_TABLE + 1).boxed().toList();
    try (Threads threads = new Threads(TABLES_AT_ONCE)) {
      threads.forEach(tables, table -> {
        if (failures().size() < enoughFailures) {
          playTable(firstSeed + table, Math.min(HISTORIES_PER_TABLE, wanted - table * HISTORIES_PER_TABLE));
          progress.accept("after seed " + (firstSeed + table) + ": " + this);
        }
      });
    }
  }

  private void playTable(long seed, int count) throws IOException {
    List<Script> scripts = HistoryGenerator.round(seed, count);
    try (Arena arena = new Arena(sides, scripts)) {
      arena.play(scripts).forEach(this::add);
    }
  }

  private synchronized void add(Outcome outcome) {
    histories++;
    steps += outcome.answers().size();
    filters.add(outcome);
    storage.add(outcome);
    if (outcome.differs()) {
      failures.add(outcome);
    }
  }

  List<String> coverage() {
    return List.of(filters.toString(), storage.toString());
  }

  /** What the histories should have met, and did not. */
  List<String> gaps() {
    return Stream.concat(filters.gaps().stream(), storage.gaps(histories >= LONG_RUN).stream()).toList();
  }

  synchronized List<Outcome> failures() {
    return List.copyOf(failures);
  }

  @Override
  public synchronized String toString() {
    return histories + " histories, " + steps + " steps, " + failures.size() + " disagreements, "
        + Duration.between(start, Instant.now()).toSeconds() + " s";
  }
}
