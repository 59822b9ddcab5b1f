package grampus.differential;

import grampus.differential.Notation.CellSpec;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** What a history may have stored so far, supposing that every write succeeded. */
final class Written {
  /**
   * A cell or a marker. {@code kind} is the word of its mutation or marker, {@code time} is null if the server chooses
   * it, and the qualifier of a family marker is empty, as it is in a store.
   */
  record Entry(String row, String family, String qualifier, String kind, String time, String value) {
    boolean isMarker() {
      return value == null;
    }

    boolean is(String... kinds) {
      return List.of(kinds).contains(kind);
    }

    /** Its timestamp, or one that stands for all of today's. */
    long rank() {
      return time == null ? Notation.timestamp("t0") - 1 : Notation.timestamp(time);
    }

    boolean sharesFamily(Entry other) {
      return row.equals(other.row) && family.equals(other.family);
    }

    boolean sharesColumn(Entry other) {
      return qualifier.equals(other.qualifier) && sharesFamily(other);
    }
  }

  private final List<Term> families;
  private final List<Entry> entries = new ArrayList<>();
  private int flushed;

  Written(List<Term> families) {
    this.families = families;
  }

  static Stream<Term> mutations(Term step) {
    return step.search("put", "delete", "increment", "append");
  }

  Written copy() {
    Written copy = new Written(families);
    copy.entries.addAll(entries);
    copy.flushed = flushed;
    return copy;
  }

  void record(Term step) {
    if (Upkeep.flushes(step)) {
      flushed = entries.size();
    }
    mutations(step).forEach(this::recordMutation);
  }

  private void recordMutation(Term mutation) {
    String row = mutation.text(0);
    String at = mutation.find("at").map(time -> time.text(0)).orElse(null);
    int before = entries.size();
    for (Term arg : mutation.without("at").without("ttl").from(1)) {
      if (mutation.is("delete") || arg.word().contains("=")) {
        CellSpec cell = CellSpec.parse(mutation.is("delete") ? arg.arg(0) : arg);
        String time = mutation.is("increment") || mutation.is("append") ? null : cell.time() == null ? at : cell.time();
        entries.add(new Entry(row, cell.family(), Objects.requireNonNullElse(cell.qualifier(), ""),
            (mutation.is("delete") ? arg : mutation).word(), time, cell.value()));
      }
    }
    if (entries.size() == before) {
      families.forEach(family -> entries.add(new Entry(row, family.text(0), "", "family", at, null)));
    }
  }

  Stream<Entry> all() {
    return entries.stream();
  }

  List<Entry> flushed() {
    return entries.subList(0, flushed);
  }

  List<Entry> unflushed() {
    return entries.subList(flushed, entries.size());
  }

  boolean isFlushed() {
    return flushed > 0;
  }

  Stream<Entry> in(Term family) {
    return entries.stream().filter(entry -> entry.family.equals(family.text(0)));
  }

  /** The families that a read names, or else all. */
  Stream<Term> familiesRead(Term step) {
    List<String> named = step.search("families", "columns").flatMap(option -> option.args().stream())
        .map(column -> CellSpec.parse(column).family()).toList();
    return families.stream().filter(family -> named.isEmpty() || named.contains(family.text(0)));
  }

  Stream<byte[]> rows() {
    return entries.stream().map(Entry::row).distinct().map(Notation::bytes);
  }

  Stream<byte[]> qualifiers() {
    return entries.stream().filter(entry -> !entry.isMarker()).map(Entry::qualifier).distinct().map(Notation::bytes);
  }

  /** Whether every value in the column, or with null in all columns, is eight bytes long. */
  boolean holdsOnlyLongs(String column) {
    return entries.stream().filter(entry -> !entry.isMarker())
        .filter(entry -> column == null || column.equals(entry.family + ":" + entry.qualifier))
        .allMatch(entry -> !entry.is("append") && entry.value.startsWith("#"));
  }

  /** The most of these entries that share a row and a column. */
  static long mostInOneColumn(Stream<Entry> entries) {
    return entries.collect(Collectors.groupingBy(entry -> List.of(entry.row, entry.qualifier), Collectors.counting()))
        .values().stream().max(Long::compare).orElse(0L);
  }
}
