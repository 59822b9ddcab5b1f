package grampus.differential;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.function.Predicate;

/** Cuts a script on which the sides disagree down to one from which nothing more can be taken. */
final class Shrinker {
  private static final int SLOTS = 200;

  /** Each slot of a script with splits costs regions. */
  private static final int SLOTS_WITH_SPLITS = 12;

  private final List<Side> sides;
  private Outcome best;
  private Arena arena;
  private Term arenaTable;

  private Shrinker(List<Side> sides, Outcome failure) {
    this.sides = sides;
    this.best = failure;
  }

  static Outcome shrink(List<Side> sides, Outcome failure) throws IOException {
    if (failure.hangs()) {
      return failure;
    }
    Shrinker shrinker = new Shrinker(sides, failure);
    try {
      shrinker.run();
    } finally {
      shrinker.closeArena();
    }
    return shrinker.best;
  }

  private void run() throws IOException {
    List<Term> unshaped = steps().stream().map(step -> Upkeep.reshapes(step) ? Upkeep.FLUSH : step).toList();
    attempt(best.script().withSteps(unshaped));
    attempt(new Script(best.script().table().without("splits"), steps()));
    dropSteps(step -> !Upkeep.includes(step) && !Player.writes(step));
    dropSteps(Upkeep::includes);
    for (String row : steps().stream().map(Shrinker::rowOf).distinct().toList()) {
      dropSteps(step -> rowOf(step).equals(row));
    }
    for (int run = steps().size() / 2; run > 1; run /= 2) {
      dropRuns(run);
    }
    dropRuns(1);
    for (int i = steps().size() - 1; i >= 0; i--) {
      simplifyStep(i);
    }
    dropRuns(1);
    simplifyTable();
  }

  private List<Term> steps() {
    return best.played().steps();
  }

  private static String rowOf(Term step) {
    return step.args().isEmpty() || step.is("batch") ? step.word() : step.text(0);
  }

  private void dropSteps(Predicate<Term> unwanted) throws IOException {
    List<Term> steps = new ArrayList<>(steps());
    if (steps.subList(0, steps.size() - 1).removeIf(unwanted)) {
      attempt(best.script().withSteps(steps));
    }
  }

  private void dropRuns(int length) throws IOException {
    for (int end = steps().size() - 1; end > 0; end = Math.min(end - length, steps().size() - 1)) {
      List<Term> steps = new ArrayList<>(steps());
      steps.subList(Math.max(0, end - length), end).clear();
      attempt(best.script().withSteps(steps));
    }
  }

  private void simplifyStep(int index) throws IOException {
    for (int next = 0; index < steps().size(); ) {
      List<Term> steps = new ArrayList<>(steps());
      List<Term> choices = simpler(steps.get(index));
      if (next >= choices.size()) {
        return;
      }
      steps.set(index, choices.get(next));
      next += isWellFormed(choices.get(next)) && attempt(best.script().withSteps(steps)) ? 0 : 1;
    }
  }

  /** Drops the families that no step names, then options. Each try costs a table. */
  private void simplifyTable() throws IOException {
    String text = steps().toString();
    for (Term family : best.script().table().all("family")) {
      List<Term> parts = new ArrayList<>(best.script().table().args());
      int index = parts.indexOf(family);
      if (!text.contains(family.text(0) + ":") && best.script().table().all("family").size() > 1) {
        parts.remove(index);
        if (attempt(new Script(new Term("table", parts), steps()))) {
          continue;
        }
        parts.add(index, family);
      }
      for (Term option : family.from(1)) {
        Term before = parts.set(index, parts.get(index).without(option.word()));
        Term after = parts.get(index);
        boolean valid = after.number("min-versions", 0) <= after.number("versions", 1);
        if (!valid || !attempt(new Script(new Term("table", parts), steps()))) {
          parts.set(index, before);
        }
      }
    }
  }

  /** The term replaced by an argument, without an argument, or with an argument made simpler. */
  private static List<Term> simpler(Term term) {
    List<Term> choices = new ArrayList<>(term.args());
    for (int i = 0; i < term.args().size(); i++) {
      List<Term> args = new ArrayList<>(term.args());
      args.remove(i);
      choices.add(new Term(term.word(), args));
    }
    for (int i = 0; i < term.args().size(); i++) {
      for (Term arg : simpler(term.arg(i))) {
        List<Term> args = new ArrayList<>(term.args());
        args.set(i, arg);
        choices.add(new Term(term.word(), args));
      }
    }
    return choices;
  }

  /** Most cuts leave nonsense, which shows when the request is built. */
  private static boolean isWellFormed(Term step) {
    try {
      new Requests(new Slot(0, 1)).validate(step);
      return true;
    } catch (IOException | RuntimeException e) {
      return false;
    }
  }

  /** Keeps a candidate that still fails, unless it has strayed onto one of HBase's own bugs. */
  private boolean attempt(Script candidate) throws IOException {
    if (!Hazards.admit(candidate)) {
      return false;
    }
    if (arena == null || arena.isFull() || !candidate.table().equals(arenaTable)) {
      closeArena();
      arenaTable = candidate.table();
      boolean splits = arenaTable.has("splits") || candidate.steps().stream().anyMatch(Upkeep::reshapes);
      int slots = splits ? SLOTS_WITH_SPLITS : SLOTS;
      arena = new Arena(sides, Collections.nCopies(slots, candidate));
    }
    Outcome outcome = arena.play(List.of(candidate)).get(0);
    if (outcome.differs()) {
      best = outcome;
    }
    return outcome.differs();
  }

  private void closeArena() throws IOException {
    if (arena != null) {
      arena.close();
      arena = null;
    }
  }
}
