package grampus.differential;

import java.util.Arrays;
import java.util.List;

/** Random trees of every filter and comparator in hbase-client. */
record FilterGenerator(Dice dice, Vocabulary words) {
  static final List<String> BRANCHES = List.of("and", "or", "skip", "while-match");
  static final List<String> LEAVES = List.of("row", "family-name", "qualifier", "value", "column-value",
      "single-column", "single-column-exclude", "dependent-column", "prefix", "inclusive-stop", "row-ranges", "fuzzy",
      "page", "random-row", "column-prefix", "column-prefixes", "column-range", "column-count", "column-page",
      "column-page-from", "first-key", "first-key-matching", "key-only", "timestamps");
  static final List<String> COMPARATORS =
      List.of("binary", "binary-prefix", "component", "bit", "long", "decimal", "null", "substring", "regex");

  /** Parentheses are spelled {@code \x28} and {@code \x29}. */
  private static final List<String> PATTERNS = List.of("a", "^a", "b$", "^[ab]+$", "x.y", "^x", "y$", "^.$", "^..$",
      "\\x28a|x\\x29[by]", "\\Qa\\E.", "[^\\dab]", "\\x28[a-z]\\x29\\1", "x\\x28?!y\\x29", "\\p{Lower}{2}", "h+",
      "\"\"");

  Term tree(int depth) {
    if (depth == 0 || dice.percent(30)) {
      return leaf(dice.pick(LEAVES));
    }
    return dice.percent(75)
        ? Term.of(dice.pick("and", "or"), dice.some(dice.percent(3) ? 0 : 2, 3, () -> tree(depth - 1)))
        : Term.of(dice.pick("skip", "while-match"), tree(depth - 1));
  }

  private Term leaf(String name) {
    List<?> args = switch (name) {
      case "row" -> comparison(words.anyRow());
      case "family-name" -> comparison(words.family());
      case "qualifier" -> comparison(words.anyQualifier());
      case "value" -> comparison(words.value(words.column()));
      case "column-value" -> columnComparison();
      case "single-column", "single-column-exclude" ->
          Term.of(name, columnComparison(), dice.maybe(50, "required"), dice.maybe(30, "any-version")).args();
      case "dependent-column" ->
          Term.of(name, dice.percent(50) ? words.column() : columnComparison(), dice.maybe(40, "drop")).args();
      case "prefix" -> List.of(dice.percent(60) ? dice.pick("a", "b", "c") : words.anyRow());
      case "inclusive-stop" -> List.of(words.anyRow());
      case "row-ranges" -> dice.some(1, 3, () -> range("range", words.anyRow(), words.anyRow()));
      case "fuzzy" -> dice.some(1, 2, () -> dice.pick("a", "b", "c", "?", "?") + dice.pick("a", "b", "\\xFF", "?"));
      case "page", "column-count" -> List.of(dice.between(0, 4));
      // Only a chance of at most 0 or at least 1 has a predictable answer.
      case "random-row" -> List.of(dice.pick("-1", "0", "1", "1", "2"));
      case "column-prefix" -> List.of(words.anyQualifier());
      case "column-prefixes", "first-key-matching" -> dice.some(1, 3, words::anyQualifier);
      case "column-range" -> range(name, words.anyQualifier(), words.anyQualifier()).args();
      case "column-page" -> List.of(dice.between(0, 4), dice.between(0, 3));
      case "column-page-from" -> List.of(dice.between(0, 4), words.anyQualifier());
      case "first-key" -> List.of();
      case "key-only" -> dice.some(0, 1, () -> "length");
      case "timestamps" -> Term.of(name, dice.some(0, 4, words::time), dice.maybe(40, "hint")).args();
      default -> throw new IllegalArgumentException(name);
    };
    return Term.of(name, args);
  }

  private Term range(String name, String one, String other) {
    int order = Arrays.compareUnsigned(Notation.bytes(one), Notation.bytes(other));
    String low = order < 0 ? one : other;
    String high = order < 0 ? other : one;
    return Term.of(name,
        dice.maybe(85, Term.of(dice.pick("from", "after"), low)),
        dice.maybe(85, Term.of(order == 0 ? "through" : dice.pick("through", "until"), high)));
  }

  private List<Object> columnComparison() {
    String column = words.column();
    return List.of(column, comparison(words.value(column)));
  }

  String operator() {
    return dice.percent(2) ? "NO_OP"
        : dice.pick("LESS", "LESS_OR_EQUAL", "EQUAL", "EQUAL", "NOT_EQUAL", "NOT_EQUAL", "GREATER_OR_EQUAL", "GREATER");
  }

  private List<Object> comparison(String sample) {
    boolean numeric = sample.startsWith("#");
    String name = numeric && dice.percent(35) ? dice.pick("long", "decimal")
        : dice.percent(25) ? "binary" : dice.pick(COMPARATORS);
    String bytes = Notation.word(sample);
    Term comparator = switch (name) {
      case "binary", "binary-prefix" -> Term.of(name, bytes);
      case "component" -> numeric
          ? Term.of(name, dice.pick("\\x01", "\\x02", "\\xFF"), dice.between(6, 7))
          : Term.of(name, dice.pick("a", "b", "g", "x"), dice.between(0, 1));
      case "bit" -> Term.of(name, bytes, dice.pick("AND", "OR", "XOR"));
      case "long" -> numeric ? Term.of(name, sample.substring(1)) : Term.of("binary", bytes);
      case "decimal" ->
          numeric ? Term.of(name, dice.pick("1", "2.00", "1.5", "-10", "3E+2")) : Term.of("binary-prefix", bytes);
      case "null" -> Term.of(name);
      case "substring" -> Term.of(name, dice.pick("a", "B", "x", "XY", "h", "\\xC3\\xA9"));
      case "regex" -> Term.of(name, dice.pick(PATTERNS), dice.maybe(25, "ignore-case"), dice.maybe(25, "latin1"),
          dice.maybe(15, "joni"));
      default -> throw new IllegalArgumentException(name);
    };
    return List.of(operator(), comparator);
  }
}
