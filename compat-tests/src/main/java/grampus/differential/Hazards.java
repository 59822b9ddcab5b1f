package grampus.differential;

import grampus.differential.Notation.CellSpec;
import grampus.differential.Written.Entry;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Stream;

/**
 * The steps on which HBase 2.6.4 is no oracle, because its answer is wrong or a matter of luck. Neither the generator
 * nor the shrinker takes them. What Grampus answers instead is pinned in {@code differential/hbase-bugs.txt}.
 */
final class Hazards {
  private final Term table;
  private final Written written;
  private final Set<String> boundaries;
  /** The split or merge whose files no compaction has yet rewritten, or null. */
  private Term reshaped;

  Hazards(Term table) {
    this(table, new Written(table.all("family")), Script.splits(table));
  }

  private Hazards(Term table, Written written, Collection<String> boundaries) {
    this.table = table;
    this.written = written;
    this.boundaries = new HashSet<>(boundaries);
  }

  static boolean admit(Script script) {
    return new Hazards(script.table()).admitInTurn(script.steps());
  }

  /** Drops the reads of {@link #reversesThroughHalfFile} where it is another history that has split the region. */
  static Script besideSplits(Script script, List<List<Term>> plans) {
    List<Term> kept = new ArrayList<>();
    boolean isSplit = false;
    int turns = 0;
    for (Term step : script.steps()) {
      if (Upkeep.includes(step)) {
        int turn = turns++;
        isSplit = !step.equals(Upkeep.COMPACT)
            && (isSplit || plans.stream().anyMatch(plan -> turn < plan.size() && plan.get(turn).is("split")));
      }
      if (!isSplit || !step.has("reversed")) {
        kept.add(step);
      }
    }
    return script.withSteps(kept);
  }

  /** Records the steps as it goes. */
  boolean admitInTurn(Collection<Term> steps) {
    for (Term step : steps) {
      if (!admit(step)) {
        return false;
      }
      record(step);
    }
    return true;
  }

  void record(Term step) {
    written.record(step);
    reshaped = Upkeep.reshapes(step) ? step : step.equals(Upkeep.COMPACT) ? null : reshaped;
    if (step.is("split")) {
      boundaries.add(step.text(0));
    } else if (step.is("merge")) {
      boundaries.remove(step.text(0));
    }
  }

  Hazards after(Term step) {
    Hazards after = new Hazards(table, written.copy(), boundaries);
    after.reshaped = reshaped;
    after.record(step);
    return after;
  }

  boolean admit(Term step) {
    if (new WriteOrderHazards(table, written).threaten(step)) {
      return false;
    }
    if (step.equals(Upkeep.COMPACT)) {
      return !compactionSpins() && table.all("family").stream().noneMatch(this::compactionDropsFamilyMarker);
    }
    if (Upkeep.flushes(step)) {
      return !isRefused(step) && table.all("family").stream().noneMatch(this::flushDropsMarker);
    }
    if (step.is("batch")) {
      // The actions of a batch run in no fixed order, so any of them may see the writes of all.
      return !racesTheClock(step) && !failsWholeBatch(step) && step.args().stream().allMatch(after(step)::admit);
    }
    return !(new FilterHazards(written).threaten(step) || stampsTwice(step) || rawScanSpins(step)
        || readsExtraExpiredVersion(step) || limitMiscountsBatches(step) || endsWhereReplyIsCut(step)
        || reversesThroughHalfFile(step));
  }

  /** A split needs a row inside a region and a merge one between two, and either needs a compaction after the last. */
  private boolean isRefused(Term step) {
    return Upkeep.reshapes(step) && (reshaped != null || boundaries.contains(step.text(0)) == step.is("split"));
  }

  /** A reversed scan throws where the lower half of a split file holds two rows. */
  private boolean reversesThroughHalfFile(Term step) {
    return step.has("reversed") && reshaped != null && reshaped.is("split");
  }

  /** A flush leaves a column at its first surplus version, and so drops the markers below, and deleted cells return. */
  private boolean flushDropsMarker(Term family) {
    return !family.has("new-version-behavior")
        && liesBelowSurplusVersion(family, written.unflushed(), marker -> !marker.qualifier().isEmpty());
  }

  /** A compaction that keeps deleted cells likewise drops a family's marker below versions of the empty qualifier. */
  private boolean compactionDropsFamilyMarker(Term family) {
    return family.has("keep-deleted")
        && liesBelowSurplusVersion(family, written.flushed(), marker -> marker.is("family", "family-version"));
  }

  private static boolean liesBelowSurplusVersion(Term family, List<Entry> entries, Predicate<Entry> picked) {
    return entries.stream().filter(entry -> entry.isMarker() && entry.family().equals(family.text(0))).filter(picked)
        .anyMatch(marker -> {
          // A marker of the latest version may take any time.
          long time = marker.time() == null && marker.is("version") ? 0 : marker.rank();
          boolean expired = family.has("ttl") && time < Notation.timestamp("y0");
          int kept = family.number(expired && family.has("min-versions") ? "min-versions" : "versions", 1);
          return kept < entries.stream().filter(put -> !put.isMarker() && put.sharesColumn(marker))
              .filter(put -> put.time() == null || Notation.timestamp(put.time()) > time).count();
        });
  }

  /** A batch reads the clock anew for each increment, append and atomic action, and may or may not see it tick. */
  private static boolean racesTheClock(Term batch) {
    List<String> rows = batch.args().stream().filter(Player::writes).map(action -> action.text(0)).toList();
    return batch.contains("increment", "append", "mutate", "check") && rows.stream().distinct().count() < rows.size();
  }

  /** A condition with NO_OP fails every action of its call, even those that have been applied. */
  private static boolean failsWholeBatch(Term batch) {
    return batch.search("if").anyMatch(condition -> condition.has("NO_OP"));
  }

  /** A check reads the clock once for its puts, and again for the rest. So a marker of one version may miss its put. */
  private static boolean stampsTwice(Term step) {
    return step.is("check") && (step.contains("put", "delete") && step.contains("increment", "append")
        || step.contains("put") && step.search("version", "family-version")
            .anyMatch(marker -> CellSpec.parse(marker.arg(0)).time() == null));
  }

  /** A raw scan that leaves a marker of the empty qualifier spins for ever if a file holds the very key it seeks. */
  private boolean rawScanSpins(Term step) {
    return step.has("raw") && seeksKeyInFile(written.familiesRead(step).toList());
  }

  /** So does a compaction that keeps deleted cells. */
  boolean compactionSpins() {
    return seeksKeyInFile(table.all("family").stream().filter(family -> family.has("keep-deleted")).toList());
  }

  private boolean seeksKeyInFile(List<Term> families) {
    return written.flushed().stream().filter(sought -> sought.qualifier().isEmpty())
        .anyMatch(sought -> families.stream().flatMap(written::in).anyMatch(marker -> marker.isMarker()
            && marker != sought && marker.sharesColumn(sought) && !sought.is("family")
            && !(marker.is("family", "family-version") && sought.is("family-version"))
            && (marker.time() == null || sought.time() == null || marker.time().equals(sought.time()))));
  }

  /** A named column yields one expired version more than MIN_VERSIONS, until a flush drops it. */
  private boolean readsExtraExpiredVersion(Term step) {
    Stream<String> named = step.all("columns").stream().flatMap(columns -> columns.args().stream())
        .filter(column -> step.has("versions") || step.has("filter")).map(column -> CellSpec.parse(column).family());
    // Deleting the latest version twice reads two versions.
    Stream<String> deleted = Written.mutations(step).flatMap(delete -> delete.all("version").stream()
        .filter(marker -> delete.args().indexOf(marker) != delete.args().lastIndexOf(marker))
        .map(marker -> CellSpec.parse(marker.arg(0)).family()));
    return Stream.concat(named, deleted).anyMatch(name -> table.all("family").stream().anyMatch(
        family -> family.text(0).equals(name) && family.has("ttl") && family.has("min-versions")));
  }

  /** The server counts rows towards a limit differently when a reply or a file ends at a full batch. */
  private static boolean limitMiscountsBatches(Term step) {
    return step.is("scan") && step.has("limit") && step.has("batch");
  }

  /** A finished filter ends the whole scan only if its reply is empty, and HBase cuts replies by heap size. */
  private boolean endsWhereReplyIsCut(Term step) {
    return !boundaries.isEmpty() && step.has("result-size")
        && step.contains("while-match", "page", "column-count");
  }
}
