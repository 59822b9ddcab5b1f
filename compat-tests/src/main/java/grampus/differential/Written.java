package grampus.differential;

import grampus.differential.Notation.CellSpec;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;

/** What a history may have stored so far, supposing that every write succeeded. */
final class Written {
  private final Set<String> rows = new HashSet<>();
  private final Set<String> columns = new HashSet<>();
  private final Set<String> columnsWithText = new HashSet<>();
  private final Set<String> markerKinds = new HashSet<>();
  private final Map<List<String>, Integer> versionsByRowAndColumn = new HashMap<>();
  private boolean flushed;

  static Stream<Term> mutations(Term step) {
    return step.search("put", "delete", "increment", "append");
  }

  /** The cells or markers that a mutation names. */
  static List<CellSpec> cells(Term mutation) {
    List<CellSpec> cells = new ArrayList<>();
    for (Term arg : mutation.from(1)) {
      if (arg.word().contains("=")) {
        cells.add(CellSpec.parse(arg));
      } else if (mutation.is("delete") && !arg.is("at") && !arg.is("ttl")) {
        cells.add(CellSpec.parse(arg.arg(0)));
      }
    }
    return cells;
  }

  Written copy() {
    Written copy = new Written();
    copy.rows.addAll(rows);
    copy.columns.addAll(columns);
    copy.columnsWithText.addAll(columnsWithText);
    copy.markerKinds.addAll(markerKinds);
    copy.versionsByRowAndColumn.putAll(versionsByRowAndColumn);
    copy.flushed = flushed;
    return copy;
  }

  void record(Term step) {
    flushed |= step.is("flush");
    mutations(step).forEach(this::recordMutation);
  }

  private void recordMutation(Term mutation) {
    rows.add(mutation.text(0));
    List<CellSpec> cells = cells(mutation);
    if (mutation.is("delete")) {
      mutation.from(1).forEach(marker -> markerKinds.add(marker.word()));
      markerKinds.add(cells.isEmpty() ? "family" : "");
    }
    for (CellSpec cell : cells) {
      if (cell.qualifier() != null) {
        columns.add(cell.column());
      }
      if (cell.value() != null) {
        versionsByRowAndColumn.merge(List.of(mutation.text(0), cell.family(), cell.qualifier()), 1, Integer::sum);
        if (mutation.is("append") || cell.valueBytes().length != Long.BYTES) {
          columnsWithText.add(cell.column());
        }
      }
    }
  }

  boolean isFlushed() {
    return flushed;
  }

  Stream<byte[]> rows() {
    return rows.stream().map(Notation::bytes);
  }

  Stream<byte[]> qualifiers() {
    return columns.stream().map(column -> Notation.bytes(column.substring(column.indexOf(':') + 1)));
  }

  boolean hasEmptyQualifier(String family) {
    return columns.contains(family + ":");
  }

  boolean hasMarker(String... kinds) {
    return Stream.of(kinds).anyMatch(markerKinds::contains);
  }

  /** Whether every value in the column, or with null in all columns, is eight bytes long. */
  boolean holdsOnlyLongs(String column) {
    return column == null ? columnsWithText.isEmpty() : !columnsWithText.contains(column);
  }

  int mostVersions(String family) {
    return versionsByRowAndColumn.entrySet().stream()
        .filter(entry -> entry.getKey().get(1).equals(family))
        .mapToInt(Map.Entry::getValue).max().orElse(0);
  }
}
