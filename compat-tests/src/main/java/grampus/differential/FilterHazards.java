package grampus.differential;

import grampus.differential.Written.Entry;
import java.util.Arrays;
import java.util.function.Predicate;
import java.util.stream.Stream;

/** The {@link Hazards} in HBase's filters and comparators. */
record FilterHazards(Written written) {
  private static final String[] COMPARING = {"row", "family-name", "qualifier", "value", "column-value",
      "single-column", "single-column-exclude", "dependent-column"};
  static final String[] COLUMN_HINTS =
      {"column-prefix", "column-prefixes", "column-range", "column-page-from", "hint"};
  private static final String[] REMEMBERING =
      {"column-count", "column-page", "column-page-from", "dependent-column", "any-version", "skip", "while-match"};

  boolean threaten(Term step) {
    return hintJumpsOverFamilyMarker(step) || hintJumpsOverVersions(step) || filterSeesPassedVersions(step)
        || prefixReadsPastRow(step) || fuzzyMisbehaves(step) || comparatorReadsPastInput(step)
        || joniSearchesWrongBytes(step) || filterSeesMadeUpRow(step) || throwsNullPointer(step)
        || reversedOrLosesMember(step) || reversedPrefixOverflows(step) || reversedRangesAreUnsorted(step)
        || reversedRangeIsEmpty(step);
  }

  /** Family markers sort among the versions of the empty qualifier, so a seek from a newer version misses them. */
  private boolean hintJumpsOverFamilyMarker(Term step) {
    return step.contains(COLUMN_HINTS) && written.familiesRead(step).anyMatch(family ->
        written.in(family).anyMatch(entry -> entry.is("family", "family-version"))
            && written.in(family).anyMatch(entry -> !entry.isMarker() && entry.qualifier().isEmpty()));
  }

  /** TimestampsFilter's hint passes over markers and versions unseen, so deleted and surplus versions come back. */
  private boolean hintJumpsOverVersions(Term step) {
    return step.contains("hint") && !step.has("raw") && written.familiesRead(step).anyMatch(family -> family.has("ttl")
        || written.in(family).anyMatch(entry -> entry.is("column", "version"))
        || Written.mostInOneColumn(written.in(family)) > family.number("versions", 1));
  }

  /**
   * In the empty qualifier, and in a named column under NEW_VERSION_BEHAVIOR, "next column" moves on by one cell,
   * unless a file's next block is near. Filters that count or remember then see more versions.
   */
  private boolean filterSeesPassedVersions(Term step) {
    return step.contains(REMEMBERING) && written.familiesRead(step).anyMatch(family -> {
      boolean everyColumn = family.has("new-version-behavior") && step.has("columns");
      Stream<Entry> seen = written.in(family)
          .filter(entry -> (step.has("raw") || !entry.isMarker()) && (everyColumn || entry.qualifier().isEmpty()));
      return (step.has("raw") || family.number("versions", 1) > 1) && Written.mostInOneColumn(seen) > 1;
    });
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
        case "family-name" ->
            written.familiesRead(step).map(family -> Notation.bytes(family.text(0))).anyMatch(tooShort);
        case "qualifier" -> step.has("raw") || written.qualifiers().anyMatch(tooShort);
        case "value" -> step.has("raw") || !written.holdsOnlyLongs(null);
        default -> step.has("raw") || !written.holdsOnlyLongs(filter.text(0));
      };
    }));
  }

  /** The Joni engine takes a length for an end, and so searches other bytes than the value's in a file's block. */
  private boolean joniSearchesWrongBytes(Term step) {
    return step.contains("joni") && written.isFlushed();
  }

  /** Naming a column makes a file stand on a made-up cell in the start row, which filters of row keys then judge. */
  private boolean filterSeesMadeUpRow(Term step) {
    if (!step.has("columns") || !written.isFlushed()) {
      return false;
    }
    if (!step.is("scan")) {
      int length = Notation.bytes(step.text(0)).length;
      return step.search("prefix").anyMatch(filter -> Notation.bytes(filter.text(0)).length > length);
    }
    return step.contains("prefix", "fuzzy")
        || step.search("row").anyMatch(filter -> filter.has("component"))
        || step.search("while-match").anyMatch(filter -> filter.contains("row", "random-row", "inclusive-stop"));
  }

  private static boolean throwsNullPointer(Term step) {
    // SkipFilter passes on no row key, so MultiRowRangeFilter has no verdict.
    return step.search("skip").anyMatch(filter -> filter.contains("row-ranges"))
        // An AND list compares the hint of an exhausted FuzzyRowFilter, which is null, with an earlier one.
        || step.search("and").anyMatch(list -> list.args().stream().skip(1).anyMatch(later -> later.contains("fuzzy")))
        || step.search("single-column", "single-column-exclude").anyMatch(filter -> filter.has("NO_OP"));
  }

  /** In a reversed scan, an OR list hears no more in a row from a member that has hinted at a column. */
  private static boolean reversedOrLosesMember(Term step) {
    return step.has("reversed") && step.search("or").anyMatch(list -> list.contains(COLUMN_HINTS));
  }

  /** In a reversed scan, PrefixFilter's hint turns a last FF into 00, and so skips the rows with the prefix. */
  private static boolean reversedPrefixOverflows(Term step) {
    return step.has("reversed") && step.search("prefix").anyMatch(filter -> filter.text(0).endsWith("\\xFF"));
  }

  /** In a reversed scan, MultiRowRangeFilter sorts a range with no stop row as the lowest, and so loses others. */
  private static boolean reversedRangesAreUnsorted(Term step) {
    return step.has("reversed") && step.search("row-ranges").anyMatch(filter -> filter.args().size() > 1
        && filter.args().stream().anyMatch(range -> !range.contains("through", "until")));
  }

  /** In a reversed scan, it also returns the row that a range starts after and ends with. */
  private static boolean reversedRangeIsEmpty(Term step) {
    return step.has("reversed") && step.search("range").anyMatch(range -> range.has("after") && range.has("through")
        && range.arg(0).args().equals(range.arg(1).args()));
  }
}
