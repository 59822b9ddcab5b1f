package grampus.differential;

import grampus.differential.Notation.CellSpec;
import grampus.differential.Written.Entry;
import java.util.List;
import java.util.stream.Stream;

/**
 * The steps on which HBase 2.6.4 is no oracle, because its answer is wrong or a matter of luck. Neither the generator
 * nor the shrinker takes them. What Grampus answers instead is pinned in {@code differential/hbase-bugs.txt}.
 */
final class Hazards {
  private final Term table;
  private final Written written;

  Hazards(Term table) {
    this(table, new Written(table.all("family")));
  }

  private Hazards(Term table, Written written) {
    this.table = table;
    this.written = written;
  }

  static boolean admit(Script script) {
    Hazards hazards = new Hazards(script.table());
    for (Term step : script.steps()) {
      if (!hazards.admit(step)) {
        return false;
      }
      hazards.record(step);
    }
    return true;
  }

  void record(Term step) {
    written.record(step);
  }

  Hazards after(Term step) {
    Hazards after = new Hazards(table, written.copy());
    after.record(step);
    return after;
  }

  boolean admit(Term step) {
    if (new WriteOrderHazards(table, written).threaten(step)) {
      return false;
    }
    if (step.is("flush")) {
      return table.all("family").stream().filter(family -> !family.has("new-version-behavior"))
          .noneMatch(this::flushDropsMarker);
    }
    if (step.is("batch")) {
      // The actions of a batch run in no fixed order, so any of them may see the writes of all.
      return !racesTheClock(step) && !failsWholeBatch(step) && step.args().stream().allMatch(after(step)::admit);
    }
    return !(new FilterHazards(written).threaten(step) || stampsTwice(step) || rawScanSpins(step)
        || readsExtraExpiredVersion(step) || limitMiscountsBatches(step) || endsWhereReplyIsCut(step));
  }

  /** A flush leaves a column at its first surplus version, and so drops the markers below, and deleted cells return. */
  private boolean flushDropsMarker(Term family) {
    List<Entry> memstore = written.unflushed();
    return memstore.stream()
        .filter(entry -> entry.isMarker() && entry.family().equals(family.text(0)) && !entry.qualifier().isEmpty())
        .anyMatch(marker -> {
          // A marker of the latest version may take any time.
          long time = marker.time() == null && marker.is("version") ? 0 : marker.rank();
          boolean expired = family.has("ttl") && time < Notation.timestamp("y0");
          int kept = family.number(expired && family.has("min-versions") ? "min-versions" : "versions", 1);
          return kept < memstore.stream().filter(put -> !put.isMarker() && put.sharesColumn(marker))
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

  /** A check reads the clock once for its puts and deletes, and again for its increments and appends. */
  private static boolean stampsTwice(Term step) {
    return step.is("check") && step.contains("put", "delete") && step.contains("increment", "append");
  }

  /** A raw scan that leaves a marker of the empty qualifier spins for ever if a file holds the very key it seeks. */
  private boolean rawScanSpins(Term step) {
    return step.has("raw") && written.flushed().stream().filter(sought -> sought.qualifier().isEmpty())
        .anyMatch(sought -> written.familiesRead(step).flatMap(written::in).anyMatch(marker -> marker.isMarker()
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
    return table.has("splits") && step.has("result-size")
        && step.contains("while-match", "page", "column-count");
  }
}
