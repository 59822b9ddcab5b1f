package grampus.differential;

import grampus.differential.Notation.CellSpec;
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

  private final Term table;
  private final Written written;

  Hazards(Term table) {
    this(table, new Written());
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

  boolean admit(Term step) {
    if (step.is("batch")) {
      // The actions of a batch run in no fixed order, so any of them may see the writes of all.
      Hazards after = new Hazards(table, written.copy());
      after.record(step);
      return !racesTheClock(step) && step.args().stream().allMatch(after::admit);
    }
    return !(stampsTwice(step) || hintJumpsOverFamilyMarker(step) || hintJumpsOverVersions(step)
        || prefixReadsPastRow(step) || fuzzyMisbehaves(step) || comparatorReadsPastInput(step)
        || filterSeesMadeUpRow(step) || throwsNullPointer(step) || readsExtraExpiredVersion(step)
        || limitMiscountsBatches(step) || endsWhereReplyIsCut(step));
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
    return (step.contains("column-prefix", "column-prefixes", "column-range", "column-page-from", "hint"))
        && written.hasMarker("family", "family-version")
        && familiesRead(step).anyMatch(family -> written.hasEmptyQualifier(family.text(0)));
  }

  /** TimestampsFilter's hint passes over markers and versions unseen, so deleted and surplus versions come back. */
  private boolean hintJumpsOverVersions(Term step) {
    return step.contains("hint") && !step.has("raw") && (written.hasMarker("column", "version")
        || familiesRead(step).anyMatch(f -> written.mostVersions(f.text(0)) > f.number("versions", 1) || f.has("ttl")));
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
