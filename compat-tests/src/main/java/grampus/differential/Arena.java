package grampus.differential;

import grampus.harness.Threads;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * One table on each side, with a {@link Slot} for each of several histories. Creating and flushing
 * a table cost HBase as much as thousands of requests, so histories share both: each runs to its
 * next step of {@link Upkeep}, and then that is done once for all.
 */
final class Arena implements AutoCloseable {
  /** Enough to keep two cores busy while some histories wait for the clock. */
  private static final int THREADS = 8;
  private static final AtomicInteger TABLES = new AtomicInteger();

  private final List<Side> sides;
  private final int slots;
  private final int table = TABLES.incrementAndGet();
  private final Threads threads = new Threads(THREADS);
  private int used;
  private boolean hangs;
  private boolean sharesFiles;

  /** Makes room for these scripts, which may differ in their splits but not in their families. */
  Arena(List<Side> sides, List<Script> scripts) throws IOException {
    this.sides = sides;
    this.slots = scripts.size();
    List<byte[]> splits = new ArrayList<>();
    for (int i = 0; i < slots; i++) {
      Slot slot = new Slot(i, slots);
      Script.splits(scripts.get(i).table()).forEach(row -> splits.add(slot.row(row)));
    }
    threads.forEach(sides, s -> s.create(table, scripts.get(0).table(), splits.toArray(byte[][]::new)));
  }

  /** Plays a script in a table of its own. */
  static Outcome playAlone(List<Side> sides, Script script) throws IOException {
    try (Arena arena = new Arena(sides, List.of(script))) {
      return arena.play(List.of(script)).get(0);
    }
  }

  boolean isFull() {
    return used == slots;
  }

  /** Plays scripts in the next free slots, each until it ends or the sides disagree. */
  List<Outcome> play(List<Script> scripts) throws IOException {
    List<Run> runs = new ArrayList<>();
    for (Script script : scripts) {
      runs.add(new Run(script, new Slot(used++, slots)));
    }
    if (sharesFiles) {
      // Earlier scripts left regions that HBase would refuse to split or merge.
      compact();
    }
    threads.forEach(runs, Run::playToUpkeep);
    for (int turn = 0; !runs.stream().allMatch(Run::isOver); turn++) {
      keepUp(runs, turn);
      runs.stream().filter(run -> !run.isOver()).forEach(Run::passUpkeep);
      threads.forEach(runs, Run::playToUpkeep);
    }
    hangs |= runs.stream().anyMatch(run -> run.outcome.hangs());
    return runs.stream().map(run -> run.outcome).toList();
  }

  /** A run that has failed still gets its splits and merges, since those of others were planned around them. */
  private void keepUp(List<Run> runs, int turn) throws IOException {
    List<Run> due = runs.stream().filter(run -> turn < run.upkeep.size()).toList();
    if (due.get(0).upkeep.get(turn).equals(Upkeep.COMPACT)) {
      compact();
      return;
    }
    threads.forEach(sides, side -> side.flush(table));
    List<Run> reshaping = due.stream().filter(run -> Upkeep.reshapes(run.upkeep.get(turn))).toList();
    sharesFiles |= !reshaping.isEmpty();
    threads.forEach(reshaping, run -> {
      Term step = run.upkeep.get(turn);
      for (Side side : sides) {
        side.reshape(table, step.is("split"), run.slot.row(step.text(0)));
      }
    });
  }

  private void compact() throws IOException {
    try {
      threads.forEach(sides, side -> side.compact(table));
    } catch (IOException e) {
      hangs = true;
      throw e;
    }
    sharesFiles = false;
  }

  @Override
  public void close() throws IOException {
    try {
      // A region cannot close under a call or a compaction that spins.
      if (!hangs) {
        threads.forEach(sides, side -> side.drop(table));
      }
    } finally {
      threads.close();
    }
  }

  private final class Run {
    private final Outcome outcome;
    private final Slot slot;
    private final List<Term> upkeep;
    private final List<Player> players = new ArrayList<>();

    Run(Script script, Slot slot) throws IOException {
      outcome = new Outcome(script, new ArrayList<>());
      this.slot = slot;
      upkeep = script.upkeep();
      for (Side side : sides) {
        players.add(new Player(side.table(table), slot));
      }
    }

    boolean isOver() {
      return outcome.differs() || outcome.answers().size() == outcome.script().steps().size();
    }

    void playToUpkeep() throws InterruptedException {
      while (!isOver()) {
        Term step = outcome.script().steps().get(outcome.answers().size());
        if (Upkeep.includes(step)) {
          return;
        }
        List<String> answers = new ArrayList<>();
        for (Player player : players) {
          answers.add(player.play(step));
        }
        outcome.answers().add(answers);
      }
    }

    void passUpkeep() {
      outcome.answers().add(players.stream().map(player -> Script.OK).toList());
    }
  }
}
