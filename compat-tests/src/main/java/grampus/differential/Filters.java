package grampus.differential;

import static grampus.differential.Notation.bytes;

import grampus.differential.Notation.CellSpec;
import java.math.BigDecimal;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.TreeSet;
import java.util.regex.Pattern;
import org.apache.hadoop.hbase.CompareOperator;
import org.apache.hadoop.hbase.HConstants;
import org.apache.hadoop.hbase.filter.BigDecimalComparator;
import org.apache.hadoop.hbase.filter.BinaryComparator;
import org.apache.hadoop.hbase.filter.BinaryComponentComparator;
import org.apache.hadoop.hbase.filter.BinaryPrefixComparator;
import org.apache.hadoop.hbase.filter.BitComparator;
import org.apache.hadoop.hbase.filter.ByteArrayComparable;
import org.apache.hadoop.hbase.filter.ColumnCountGetFilter;
import org.apache.hadoop.hbase.filter.ColumnPaginationFilter;
import org.apache.hadoop.hbase.filter.ColumnPrefixFilter;
import org.apache.hadoop.hbase.filter.ColumnRangeFilter;
import org.apache.hadoop.hbase.filter.ColumnValueFilter;
import org.apache.hadoop.hbase.filter.DependentColumnFilter;
import org.apache.hadoop.hbase.filter.FamilyFilter;
import org.apache.hadoop.hbase.filter.Filter;
import org.apache.hadoop.hbase.filter.FilterList;
import org.apache.hadoop.hbase.filter.FirstKeyOnlyFilter;
import org.apache.hadoop.hbase.filter.FirstKeyValueMatchingQualifiersFilter;
import org.apache.hadoop.hbase.filter.FuzzyRowFilter;
import org.apache.hadoop.hbase.filter.InclusiveStopFilter;
import org.apache.hadoop.hbase.filter.KeyOnlyFilter;
import org.apache.hadoop.hbase.filter.LongComparator;
import org.apache.hadoop.hbase.filter.MultiRowRangeFilter;
import org.apache.hadoop.hbase.filter.MultiRowRangeFilter.RowRange;
import org.apache.hadoop.hbase.filter.MultipleColumnPrefixFilter;
import org.apache.hadoop.hbase.filter.NullComparator;
import org.apache.hadoop.hbase.filter.PageFilter;
import org.apache.hadoop.hbase.filter.PrefixFilter;
import org.apache.hadoop.hbase.filter.QualifierFilter;
import org.apache.hadoop.hbase.filter.RandomRowFilter;
import org.apache.hadoop.hbase.filter.RegexStringComparator;
import org.apache.hadoop.hbase.filter.RegexStringComparator.EngineType;
import org.apache.hadoop.hbase.filter.RowFilter;
import org.apache.hadoop.hbase.filter.SingleColumnValueExcludeFilter;
import org.apache.hadoop.hbase.filter.SingleColumnValueFilter;
import org.apache.hadoop.hbase.filter.SkipFilter;
import org.apache.hadoop.hbase.filter.SubstringComparator;
import org.apache.hadoop.hbase.filter.TimestampsFilter;
import org.apache.hadoop.hbase.filter.ValueFilter;
import org.apache.hadoop.hbase.filter.WhileMatchFilter;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hadoop.hbase.util.Pair;

/** Turns terms into the client's filters and comparators. */
record Filters(Slot slot) {
  @SuppressWarnings("deprecation") // Clients still send FirstKeyValueMatchingQualifiersFilter.
  Filter filter(Term term) {
    return switch (term.word()) {
      case "and" -> new FilterList(FilterList.Operator.MUST_PASS_ALL, filters(term));
      case "or" -> new FilterList(FilterList.Operator.MUST_PASS_ONE, filters(term));
      case "skip" -> new SkipFilter(filter(term.arg(0)));
      case "while-match" -> new WhileMatchFilter(filter(term.arg(0)));
      case "row" -> new RowFilter(operator(term, 0), comparator(term.arg(1), slot.prefix()));
      case "family-name" -> new FamilyFilter(operator(term, 0), comparator(term.arg(1)));
      case "qualifier" -> new QualifierFilter(operator(term, 0), comparator(term.arg(1)));
      case "value" -> new ValueFilter(operator(term, 0), comparator(term.arg(1)));
      case "column-value", "single-column", "single-column-exclude", "dependent-column" ->
          onColumn(term);
      case "prefix" -> new PrefixFilter(slot.row(term.text(0)));
      case "inclusive-stop" -> new InclusiveStopFilter(slot.row(term.text(0)));
      case "row-ranges" -> new MultiRowRangeFilter(rowRanges(term));
      case "fuzzy" -> new FuzzyRowFilter(term.args().stream().map(this::fuzzyKey).toList());
      case "page" -> new PageFilter(term.number(0));
      case "random-row" -> new RandomRowFilter(term.number(0));
      case "column-prefix" -> new ColumnPrefixFilter(bytes(term.text(0)));
      case "column-prefixes" ->
          new MultipleColumnPrefixFilter(qualifiers(term).toArray(byte[][]::new));
      case "column-range" ->
          new ColumnRangeFilter(
              term.find("from").or(() -> term.find("after")).map(Filters::bound).orElse(null),
              term.has("from"),
              term.find("through").or(() -> term.find("until")).map(Filters::bound).orElse(null),
              term.has("through"));
      case "column-count" -> new ColumnCountGetFilter(term.number(0));
      case "column-page" -> new ColumnPaginationFilter(term.number(0), term.number(1));
      case "column-page-from" -> new ColumnPaginationFilter(term.number(0), bytes(term.text(1)));
      case "first-key" -> new FirstKeyOnlyFilter();
      case "first-key-matching" -> new FirstKeyValueMatchingQualifiersFilter(qualifiers(term));
      case "key-only" -> new KeyOnlyFilter(term.has("length"));
      case "timestamps" ->
          new TimestampsFilter(
              term.without("hint").args().stream().map(t -> Notation.timestamp(t.word())).toList(),
              term.has("hint"));
      default -> throw term.unknown();
    };
  }

  private List<Filter> filters(Term list) {
    return list.args().stream().map(this::filter).toList();
  }

  /** {@code NAME(COLUMN OPERATOR COMPARATOR FLAGS...)}. A dependent column needs no comparison. */
  private static Filter onColumn(Term term) {
    CellSpec column = CellSpec.parse(term.arg(0));
    byte[] family = column.familyBytes();
    byte[] qualifier = column.qualifierBytes();
    if (term.is("dependent-column") && term.without("drop").args().size() == 1) {
      return new DependentColumnFilter(family, qualifier, term.has("drop"));
    }
    CompareOperator operator = operator(term, 1);
    ByteArrayComparable comparator = comparator(term.arg(2));
    if (term.is("dependent-column")) {
      return new DependentColumnFilter(family, qualifier, term.has("drop"), operator, comparator);
    }
    if (term.is("column-value")) {
      return new ColumnValueFilter(family, qualifier, operator, comparator);
    }
    SingleColumnValueFilter filter =
        term.is("single-column")
            ? new SingleColumnValueFilter(family, qualifier, operator, comparator)
            : new SingleColumnValueExcludeFilter(family, qualifier, operator, comparator);
    filter.setFilterIfMissing(term.has("required"));
    filter.setLatestVersionOnly(!term.has("any-version"));
    return filter;
  }

  private List<RowRange> rowRanges(Term term) {
    List<RowRange> ranges = new ArrayList<>();
    for (Term range : term.args()) {
      ranges.add(
          new RowRange(
              row(range, "from", "after"),
              !range.has("after"),
              row(range, "through", "until"),
              range.has("through")));
    }
    return ranges;
  }

  private byte[] row(Term range, String... bounds) {
    return range.search(bounds).findFirst().map(bound -> slot.row(bound.text(0))).orElse(null);
  }

  /** A {@code ?} in the pattern stands for any byte. */
  private Pair<byte[], byte[]> fuzzyKey(Term pattern) {
    byte[] key = slot.row(pattern.word());
    byte[] mask = new byte[key.length];
    for (int i = 0; i < key.length; i++) {
      mask[i] = (byte) (key[i] == '?' ? 1 : 0);
    }
    return new Pair<>(key, mask);
  }

  private static byte[] bound(Term bound) {
    return bytes(bound.text(0));
  }

  private static TreeSet<byte[]> qualifiers(Term term) {
    TreeSet<byte[]> qualifiers = new TreeSet<>(Bytes.BYTES_COMPARATOR);
    term.args().forEach(qualifier -> qualifiers.add(bytes(qualifier.word())));
    return qualifiers;
  }

  private static CompareOperator operator(Term term, int index) {
    return CompareOperator.valueOf(term.text(index));
  }

  private static ByteArrayComparable comparator(Term term) {
    return comparator(term, HConstants.EMPTY_BYTE_ARRAY);
  }

  /** A comparator for bytes that begin with a prefix unknown to the script. */
  private static ByteArrayComparable comparator(Term term, byte[] prefix) {
    return switch (term.word()) {
      case "binary" -> new BinaryComparator(Bytes.add(prefix, bound(term)));
      case "binary-prefix" -> new BinaryPrefixComparator(Bytes.add(prefix, bound(term)));
      case "component" ->
          new BinaryComponentComparator(bound(term), prefix.length + term.number(1));
      case "bit" -> new BitComparator(bound(term), BitComparator.BitwiseOp.valueOf(term.text(1)));
      case "long" -> new LongComparator(Long.parseLong(term.text(0)));
      case "decimal" -> new BigDecimalComparator(new BigDecimal(term.text(0)));
      case "null" -> new NullComparator();
      case "substring" -> new SubstringComparator(Bytes.toString(bound(term)));
      case "regex" -> regex(term, Bytes.toString(prefix));
      default -> throw term.unknown();
    };
  }

  private static RegexStringComparator regex(Term term, String prefix) {
    RegexStringComparator regex =
        new RegexStringComparator(
            Bytes.toString(bound(term)).replaceFirst("^\\^", "^" + prefix),
            term.has("ignore-case") ? Pattern.CASE_INSENSITIVE : Pattern.DOTALL,
            term.has("joni") ? EngineType.JONI : EngineType.JAVA);
    if (term.has("latin1")) {
      regex.setCharset(StandardCharsets.ISO_8859_1);
    }
    return regex;
  }
}
