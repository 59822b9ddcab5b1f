package grampus.differential;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.IntFunction;
import java.util.stream.Stream;

/**
 * The steps that change a table's files or regions, and a random plan of them for histories that share a table.
 *
 * <pre>
 * flush       writes the memstores to files
 * compact     a major compaction of the files, which leaves the memstores alone
 * split ROW   flushes, and then makes a region start at the row
 * merge ROW   flushes, and then joins the two regions that meet at the row
 * </pre>
 *
 * Each acts on the whole table, so all histories compact at the same turns, and flush at the others.
 */
final class Upkeep {
  static final Term FLUSH = Term.of("flush");
  static final Term COMPACT = Term.of("compact");
  static final List<String> WORDS = List.of("flush", "compact", "split", "merge");

  /** A turn at which a few histories split or merge, and the rest flush. */
  private static final Term RESHAPE = Term.of("reshape");
  /** Each costs HBase about as much as ten histories. */
  private static final int SPLITS_PER_TURN = 2;
  private static final int MERGES_PER_TURN = 2;

  private record Boundary(int history, String row) implements Comparable<Boundary> {
    @Override
    public int compareTo(Boundary other) {
      return history != other.history ? history - other.history
          : Arrays.compareUnsigned(Notation.bytes(row), Notation.bytes(other.row));
    }
  }

  private final Dice dice;
  private final IntFunction<String> anyRowOf;
  private final TreeSet<Boundary> boundaries = new TreeSet<>();
  private final List<List<Term>> plans = new ArrayList<>();

  private Upkeep(Dice dice, List<Term> tables, IntFunction<String> anyRowOf) {
    this.dice = dice;
    this.anyRowOf = anyRowOf;
    for (Term table : tables) {
      Script.splits(table).forEach(row -> boundaries.add(new Boundary(plans.size(), row)));
      plans.add(new ArrayList<>());
    }
  }

  static boolean includes(Term step) {
    return WORDS.contains(step.word());
  }

  static boolean flushes(Term step) {
    return includes(step) && !step.equals(COMPACT);
  }

  static boolean reshapes(Term step) {
    return step.is("split") || step.is("merge");
  }

  /** For each history's table term, its steps of upkeep in order. */
  static List<List<Term>> plan(Dice dice, List<Term> tables, IntFunction<String> anyRowOf) {
    Upkeep upkeep = new Upkeep(dice, tables, anyRowOf);
    // HBase reshapes no region that still refers to its parent's files, so a compaction lies between two such turns.
    List<Term> turns = dice.percent(50)
        ? Term.of("", FLUSH, dice.maybe(70, FLUSH), COMPACT, dice.maybe(70, FLUSH), dice.maybe(50, COMPACT)).args()
        : Term.of("", dice.maybe(70, FLUSH), RESHAPE, COMPACT, RESHAPE, dice.maybe(50, COMPACT)).args();
    for (Term turn : turns) {
      upkeep.plans.forEach(plan -> plan.add(turn.equals(RESHAPE) ? FLUSH : turn));
      if (turn.equals(RESHAPE)) {
        upkeep.reshape();
      }
    }
    // Some histories end early, since what is still to come rules out some writes.
    return upkeep.plans.stream().map(plan -> plan.stream().noneMatch(Upkeep::reshapes) && dice.percent(35)
        ? plan.subList(0, dice.between(0, plan.size() - 1)) : plan).toList();
  }

  /** Changes the last turn of a few plans, and touches no region twice. */
  private void reshape() {
    List<Boundary> before = List.copyOf(boundaries);
    Set<Integer> touched = new HashSet<>();
    for (int i = 0; i < MERGES_PER_TURN && !before.isEmpty(); i++) {
      int left = dice.between(0, before.size() - 1);
      if (claim("merge", before.get(left), touched, left, left + 1)) {
        boundaries.remove(before.get(left));
      }
    }
    for (int i = 0; i < SPLITS_PER_TURN; i++) {
      int history = dice.between(0, plans.size() - 1);
      Boundary boundary = new Boundary(history, anyRowOf.apply(history));
      int region = (int) before.stream().filter(other -> other.compareTo(boundary) < 0).count();
      if (!before.contains(boundary) && claim("split", boundary, touched, region)) {
        boundaries.add(boundary);
      }
    }
  }

  private boolean claim(String word, Boundary boundary, Set<Integer> touched, Integer... regions) {
    List<Term> plan = plans.get(boundary.history);
    if (reshapes(plan.get(plan.size() - 1)) || Stream.of(regions).anyMatch(touched::contains)) {
      return false;
    }
    plan.set(plan.size() - 1, Term.of(word, boundary.row));
    return touched.addAll(List.of(regions));
  }
}
