package grampus.differential;

import java.util.List;
import java.util.stream.Stream;

/**
 * The few rows, columns, times and values of one history. Keeping them few makes writes collide and filters match.
 * Histories differ in kind, since some filters can be compared only on rows or values of one length.
 */
final class Vocabulary {
  static final List<String> FAMILIES = List.of("f", "g", "hh");

  private static final List<String> ROWS =
      List.of("a", "a\\x00", "aa", "ab", "ab\\xFF", "b", "b\\xFF", "b\\xFF\\xFF", "ba", "c", "cab", "\\xFF");
  private static final List<String> ROWS_OF_ONE_LENGTH =
      List.of("a\\x00", "aa", "ab", "ac", "a\\xFF", "ba", "bb", "bc", "ca", "cb", "c\\xFF", "\\xFFa");
  private static final List<String> QUALIFIERS = List.of("a", "a\\x00", "ab", "b", "ba", "c", "\\xFF");
  private static final List<String> NUMBERS = List.of("#0", "#1", "#2", "#3", "#-1", "#300");
  private static final List<String> TEXTS =
      List.of("", "x", "y", "xy", "Xy", "yx", "x\\x0Ay", "\\x00", "\\xFFx", "\\xC3\\x89x", "#1", "#2");

  /** The column that holds only numbers, and so takes most increments. */
  private static final String COUNTER = "n";

  private final boolean numbersOnly;
  private final Dice dice;
  private final List<String> allRows;
  private final List<String> rows;
  private final List<String> qualifiers;
  private final List<String> eras;

  Vocabulary(Dice dice) {
    this.dice = dice;
    numbersOnly = dice.percent(25);
    allRows = dice.percent(40) ? ROWS_OF_ONE_LENGTH : ROWS;
    rows = dice.some(3, 9, () -> dice.pick(allRows));
    qualifiers = dice.some(2, 6, () -> dice.pick(QUALIFIERS));
    qualifiers.add(COUNTER);
    if (dice.percent(30)) {
      qualifiers.add("");
    }
    eras = dice.pick(List.of(List.of("y"), List.of("", "y"), List.of("", "y", "y", "t")));
  }

  String row() {
    return dice.pick(rows);
  }

  /** A row that may never be written. */
  String anyRow() {
    return dice.percent(60) ? row() : dice.pick(dice.percent(70) ? allRows : ROWS);
  }

  String family() {
    return dice.pick(FAMILIES);
  }

  String qualifier() {
    return dice.pick(qualifiers);
  }

  String anyQualifier() {
    return Notation.word(dice.percent(70) ? qualifier() : dice.pick(QUALIFIERS));
  }

  String column() {
    return family() + ":" + qualifier();
  }

  String counter() {
    return family() + ":" + COUNTER;
  }

  boolean holdsNumbers(String column) {
    return numbersOnly || column.endsWith(":" + COUNTER);
  }

  String number() {
    return dice.pick(NUMBERS);
  }

  String value(String column) {
    return holdsNumbers(column) ? number() : dice.pick(TEXTS);
  }

  String time() {
    return dice.pick(eras) + dice.between(0, 5);
  }

  /** The two ends of a time range, in order. */
  List<String> timeRange() {
    return Stream.of(dice.percent(25) ? "0" : time(), dice.percent(25) ? "max" : time())
        .sorted((a, b) -> Long.compare(Notation.timestamp(a), Notation.timestamp(b)))
        .toList();
  }
}
