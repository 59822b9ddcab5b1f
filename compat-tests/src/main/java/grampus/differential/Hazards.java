package grampus.differential;

import grampus.differential.Notation.CellSpec;
import grampus.differential.Written.Entry;
import java.util.Arrays;
import java.util.List;
import java.util.function.Predicate;
import java.util.stream.Stream;

/**
 * The steps on which HBase 2.6.4 is no oracle, because its answer is wrong or a matter of luck. Neither the generator
 * nor the shrinker takes them. What Grampus answers instead is pinned in {@code differential/hbase-bugs.txt}.
 */
final class Hazards {
  private static final String[] COMPARING = {"row", "family-name", "qualifier", "value", "column-value",
      "single-column", "single-column-exclude", "dependent-column"};
  private static final String[] COLUMN_HINTS =
      {"column-prefix", "column-prefixes", "column-range", "column-page-from", "hint"};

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
    if (step.is("flush")) {
      return table.all("family").stream().noneMatch(family -> flushDropsMarker(family) || flushRevives(family));
    }
    if (sharesSequenceIdInWriteOrder(step)) {
      return false;
    }
    if (step.is("batch")) {
      // The actions of a batch run in no fixed order, so any of them may see the writes of all.
      return !racesTheClock(step) && !failsWholeBatch(step) && step.args().stream().allMatch(after(step)::admit);
    }
    return Stream.<Predicate<Term>>of(Hazards::stampsTwice, this::hintJumpsOverFamilyMarker,
        this::hintJumpsOverVersions, this::prefixReadsPastRow, this::fuzzyMisbehaves, this::comparatorReadsPastInput,
        this::filterSeesMadeUpRow, Hazards::throwsNullPointer, this::readsExtraExpiredVersion,
        Hazards::limitMiscountsBatches, this::endsWhereReplyIsCut, this::writesEmptyQualifierInWriteOrder,
        this::readsRawFileInWriteOrder, this::filterSeesPassedVersions, Hazards::reversedOrLosesMember,
        Hazards::reversedPrefixOverflows, this::joniSearchesWrongBytes, this::rawScanSpins,
        Hazards::reversedRangesAreUnsorted, Hazards::reversedRangeIsEmpty, this::readsNoVersionsInWriteOrder).noneMatch(hazard -> hazard.test(step));
  }

  /** A flush leaves a column at its first surplus version, and so drops the markers below, and deleted cells return. */
  private boolean flushDropsMarker(Term family) {
    List<Entry> memstore = written.unflushed();
    return memstore.stream()
        .filter(entry -> entry.isMarker() && entry.family().equals(family.text(0)) && !entry.qualifier().isEmpty())
        .anyMatch(marker -> {
          // A marker of the latest version may take any time.
          long time = marker.time() == null && marker.is("version") ? 0 : orNow(marker.time());
          boolean expired = family.has("ttl") && time < Notation.timestamp("y0");
          int kept = family.number(expired && family.has("min-versions") ? "min-versions" : "versions", 1);
          return kept < memstore.stream().filter(put -> !put.isMarker() && put.sharesColumn(marker))
              .filter(put -> put.time() == null || Notation.timestamp(put.time()) > time).count();
        });
  }

  private static long orNow(String time) {
    return time == null ? System.currentTimeMillis() : Notation.timestamp(time);
  }

  /** Under NEW_VERSION_BEHAVIOR a flush drops a deleted version, and one that it had pushed out of a file returns. */
  private boolean flushRevives(Term family) {
    return family.has("new-version-behavior") && written.unflushed().stream()
        .filter(marker -> marker.is("version", "family-version") && marker.family().equals(family.text(0)))
        .anyMatch(marker -> written.unflushed().stream()
            .filter(put -> !put.isMarker() && put.sharesFamily(marker))
            .filter(put -> marker.is("family-version") || put.sharesColumn(marker))
            .anyMatch(put -> written.flushed().stream().anyMatch(put::sharesColumn)));
  }

  /** Under NEW_VERSION_BEHAVIOR the empty qualifier ignores markers and VERSIONS, or makes reads of its row throw. */
  private boolean writesEmptyQualifierInWriteOrder(Term step) {
    return inWriteOrder(step).stream()
        .anyMatch(entry -> entry.qualifier().isEmpty() && !entry.is("family", "family-version"));
  }

  /** It also tells cells apart by sequence id: one call's versions count as one, and of its markers one is lost. */
  private boolean sharesSequenceIdInWriteOrder(Term step) {
    List<Entry> entries = inWriteOrder(step);
    return entries.stream().anyMatch(one -> entries.stream().filter(other -> other != one).anyMatch(other ->
        one.isMarker()
            ? one.is("family", "column") && other.is("family", "column")
                && (one.sharesColumn(other) || one.is("family") && one.sharesFamily(other))
            : !other.isMarker() && one.sharesColumn(other)));
  }

  /** It also returns expired cells within MIN_VERSIONS to a scan that asks for no versions. */
  private boolean readsNoVersionsInWriteOrder(Term step) {
    return step.number("versions", 1) == 0
        && familiesRead(step).anyMatch(family -> family.has("new-version-behavior") && family.has("min-versions"));
  }

  /** What a step writes to families with NEW_VERSION_BEHAVIOR. */
  private List<Entry> inWriteOrder(Term step) {
    List<Term> families = table.all("family").stream().filter(family -> family.has("new-version-behavior")).toList();
    Written alone = new Written(families);
    alone.record(step);
    return families.stream().flatMap(alone::in).toList();
  }

  /** Grampus's flush keeps such a family whole, because of {@link #flushRevives}, and a raw scan shows that. */
  private boolean readsRawFileInWriteOrder(Term step) {
    return step.has("raw") && written.isFlushed() && familiesRead(step).anyMatch(f -> f.has("new-version-behavior"));
  }

  /**
   * In the empty qualifier, and in a named column under NEW_VERSION_BEHAVIOR, "next column" moves on by one cell,
   * unless a file's next block is near. Filters that count columns then count versions.
   */
  private boolean filterSeesPassedVersions(Term step) {
    return step.contains("column-count", "column-page", "column-page-from") && familiesRead(step).anyMatch(family -> {
      boolean everyColumn = family.has("new-version-behavior") && step.has("columns");
      Stream<Entry> seen = written.in(family)
          .filter(entry -> (step.has("raw") || !entry.isMarker()) && (everyColumn || entry.qualifier().isEmpty()));
      return (step.has("raw") || family.number("versions", 1) > 1) && Written.mostInOneColumn(seen) > 1;
    });
  }

  /** In a reversed scan, an OR list hears no more in a row from a member that has hinted at a column. */
  private static boolean reversedOrLosesMember(Term step) {
    return step.has("reversed") && step.search("or").anyMatch(list -> list.contains(COLUMN_HINTS));
  }

  /** In a reversed scan, PrefixFilter's hint turns a last FF into 00, and so skips the rows with the prefix. */
  private static boolean reversedPrefixOverflows(Term step) {
    return step.has("reversed") && step.search("prefix").anyMatch(filter -> filter.text(0).endsWith("\\xFF"));
  }

  /** The Joni engine takes a length for an end, and so searches other bytes than the value's in a file's block. */
  private boolean joniSearchesWrongBytes(Term step) {
    return step.contains("joni") && written.isFlushed();
  }

  /** A raw scan that leaves a marker of the empty qualifier spins for ever if a file holds the very key it seeks. */
  private boolean rawScanSpins(Term step) {
    return step.has("raw") && written.flushed().stream().filter(sought -> sought.qualifier().isEmpty())
        .anyMatch(sought -> familiesRead(step).flatMap(written::in).anyMatch(marker -> marker.isMarker()
            && marker != sought && marker.sharesColumn(sought) && !sought.is("family")
            && !(marker.is("family", "family-version") && sought.is("family-version"))
            && (marker.time() == null || sought.time() == null || marker.time().equals(sought.time()))));
  }

  /** In a reversed scan, MultiRowRangeFilter sorts a range with no stop row as the lowest, and so loses others. */
  private static boolean reversedRangesAreUnsorted(Term step) {
    return step.has("reversed") && step.search("row-ranges").anyMatch(filter -> filter.args().size() > 1
        && filter.args().stream().anyMatch(range -> !range.contains("through", "until")));
  }

  /** In a reversed scan, it also returns the row of a range that starts after that row and ends with it. */
  private static boolean reversedRangeIsEmpty(Term step) {
    return step.has("reversed") && step.search("range").anyMatch(range -> range.has("after") && range.has("through")
        && range.arg(0).args().equals(range.arg(1).args()));
  }

  /** A condition with NO_OP fails every action of its call, even those that have been applied. */
  private static boolean failsWholeBatch(Term batch) {
    return batch.search("if").anyMatch(condition -> condition.has("NO_OP"));
  }

  /** A batch reads the clock anew for each increment, append and atomic action, and may or may not see it tick. */
  private static boolean racesTheClock(Term batch) {
    List<String> rows = batch.args().stream().filter(Player::writes).map(action -> action.text(0)).toList();
    return batch.contains("increment", "append", "mutate", "check") && rows.stream().distinct().count() < rows.size();
  }

  /** A check reads the clock once for its puts and deletes, and again for its increments and appends. */
  private static boolean stampsTwice(Term step) {
    return step.is("check") && step.contains("put", "delete") && step.contains("increment", "append");
  }

  /** Family markers sort among the versions of the empty qualifier, so a seek from a newer version misses them. */
  private boolean hintJumpsOverFamilyMarker(Term step) {
    return step.contains(COLUMN_HINTS) && familiesRead(step).anyMatch(family ->
        written.in(family).anyMatch(entry -> entry.is("family", "family-version"))
            && written.in(family).anyMatch(entry -> !entry.isMarker() && entry.qualifier().isEmpty()));
  }

  /** TimestampsFilter's hint passes over markers and versions unseen, so deleted and surplus versions come back. */
  private boolean hintJumpsOverVersions(Term step) {
    return step.contains("hint") && !step.has("raw") && familiesRead(step).anyMatch(family -> family.has("ttl")
        || written.in(family).anyMatch(entry -> entry.is("column", "version"))
        || Written.mostInOneColumn(written.in(family)) > family.number("versions", 1));
  }

  /** PrefixFilter compares the bytes that follow a short row, the first of which is the family's length. */
  private boolean prefixReadsPastRow(Term step) {
    return step.search("prefix").map(filter -> Notation.bytes(filter.text(0))).anyMatch(prefix ->
        written.rows().anyMatch(row -> Arrays.mismatch(row, prefix) == row.length && prefix[row.length] == 0));
  }

  /** FuzzyRowFilter reads past short rows, and can spin for ever in a reversed scan. */
  private boolean fuzzyMisbehaves(Term step) {
    return step.search("fuzzy").flatMap(filter -> filter.args().stream()).anyMatch(pattern -> step.has("reversed")
        || written.rows().anyMatch(row -> row.length != Notation.bytes(pattern.word()).length));
  }

  /** Three comparators take whatever bytes follow a short input, or throw, as the cell is in memory or in a file. */
  private boolean comparatorReadsPastInput(Term step) {
    return step.search(COMPARING).anyMatch(filter -> filter.args().stream().anyMatch(comparator -> {
      int needed = switch (comparator.word()) {
        case "long", "decimal" -> Long.BYTES;
        case "component" -> Notation.bytes(comparator.text(0)).length + comparator.number(1);
        default -> 0;
      };
      Predicate<byte[]> tooShort = input -> input.length < needed;
      return needed > 0 && switch (filter.word()) {
        case "row" -> written.rows().anyMatch(tooShort);
        case "family-name" -> familiesRead(step).map(family -> Notation.bytes(family.text(0))).anyMatch(tooShort);
        case "qualifier" -> step.has("raw") || written.qualifiers().anyMatch(tooShort);
        case "value" -> step.has("raw") || !written.holdsOnlyLongs(null);
        default -> step.has("raw") || !written.holdsOnlyLongs(filter.text(0));
      };
    }));
  }

  /** Naming a column makes a file stand on a made-up cell in the start row, which filters of row keys then judge. */
  private boolean filterSeesMadeUpRow(Term step) {
    return step.is("scan") && step.has("columns") && written.isFlushed()
        && (step.contains("prefix", "fuzzy")
            || step.search("row").anyMatch(filter -> filter.has("component"))
            || step.search("while-match").anyMatch(filter -> filter.contains("row", "random-row", "inclusive-stop")));
  }

  private static boolean throwsNullPointer(Term step) {
    // SkipFilter passes on no row key, so MultiRowRangeFilter has no verdict.
    return step.search("skip").anyMatch(filter -> filter.contains("row-ranges"))
        // An AND list compares the hint of an exhausted FuzzyRowFilter, which is null, with an earlier one.
        || step.search("and").anyMatch(list -> list.args().stream().skip(1).anyMatch(later -> later.contains("fuzzy")))
        || step.search("single-column", "single-column-exclude").anyMatch(filter -> filter.has("NO_OP"));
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

  private Stream<Term> familiesRead(Term step) {
    List<String> named = step.search("families", "columns").flatMap(option -> option.args().stream())
        .map(column -> CellSpec.parse(column).family()).toList();
    return table.all("family").stream().filter(family -> named.isEmpty() || named.contains(family.text(0)));
  }
}
