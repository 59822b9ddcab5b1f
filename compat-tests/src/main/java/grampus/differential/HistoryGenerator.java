package grampus.differential;

import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Deque;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Random tables, and random histories on them. */
final class HistoryGenerator {
  private static final int STEPS = 200;
  /** What each step of upkeep has left is read at once, markers and all. */
  private static final List<Term> SURVEYS =
      Stream.of("scan versions(1000)", "scan raw versions(1000)", "scan reversed").map(Term::parse).toList();

  /** Of the times that {@link Notation} spells, a week expires those in 1970, and an hour also yesterday's. */
  private static final Duration WEEK = Duration.ofDays(7);
  private static final Duration HOUR = Duration.ofHours(1);

  private final Dice dice;
  private final Vocabulary words;
  private final FilterGenerator filters;

  private HistoryGenerator(Dice dice) {
    this.dice = dice;
    this.words = new Vocabulary(dice);
    this.filters = new FilterGenerator(dice, words);
  }

  /** Histories that can share an {@link Arena}. */
  static List<Script> round(long seed, int histories) {
    Dice dice = new Dice(seed);
    List<String> names = Vocabulary.FAMILIES;
    Term families = Term.of("table", names.stream()
        .map(name -> family(dice, name).with(Layouts.numbered(seed * names.size() + names.indexOf(name)))).toList());
    List<HistoryGenerator> generators = dice.some(histories, histories, () -> new HistoryGenerator(dice.fork()));
    List<Term> tables = generators.stream().map(generator -> generator.table(families)).toList();
    List<List<Term>> upkeep = Upkeep.plan(dice, tables, history -> generators.get(history).words.anyRow());
    int compactedTurns = 1 + upkeep.stream().mapToInt(plan -> plan.lastIndexOf(Upkeep.COMPACT)).max().orElse(-1);
    return IntStream.range(0, histories)
        .mapToObj(i -> generators.get(i).history(tables.get(i), upkeep.get(i), upkeep.get(i).size() < compactedTurns))
        .map(script -> Hazards.besideSplits(script, upkeep)).toList();
  }

  private static Term family(Dice dice, String name) {
    int versions = dice.pick(List.of(1, 1, 2, 3, 3, 100));
    boolean expires = dice.percent(40);
    return Term.of("family", name, Term.of("versions", versions),
        expires ? Term.of("ttl", WEEK.toSeconds()) : null,
        dice.maybe(expires ? 50 : 5, Term.of("min-versions", dice.between(1, Math.min(versions, 2)))),
        dice.maybe(30, Term.of("keep-deleted", dice.pick("TRUE", "TTL"))),
        dice.maybe(20, "new-version-behavior"));
  }

  /** Few histories span regions, since each region costs HBase a file per family at every flush. */
  private Term table(Term families) {
    return families.with(dice.maybe(6, Term.of("splits", dice.some(1, 2, words::anyRow).stream().distinct().toList())));
  }

  /** The rows of a history that ends early are still flushed and compacted with those of the others. */
  private Script history(Term table, List<Term> plan, boolean isCompactedLater) {
    Deque<Term> upkeep = new ArrayDeque<>(plan);
    Deque<Integer> dues = new ArrayDeque<>(
        dice.some(plan.size(), plan.size(), () -> dice.between(15, STEPS - 20)).stream().sorted().toList());
    Hazards hazards = new Hazards(table);
    List<Term> steps = new ArrayList<>();
    Consumer<Term> take = step -> {
      hazards.record(step);
      steps.add(step);
    };
    Predicate<Hazards> admitsRest = after -> after.admitInTurn(upkeep)
        && !(isCompactedLater && after.after(Upkeep.FLUSH).compactionSpins());
    boolean hurries = false;
    while (steps.size() < STEPS || !upkeep.isEmpty()) {
      if (!upkeep.isEmpty() && (hurries || dues.element() <= steps.size())) {
        dues.remove();
        take.accept(upkeep.remove());
        // Half the compactions find the memstores empty.
        hurries = Upkeep.COMPACT.equals(upkeep.peek()) && dice.percent(50);
        SURVEYS.stream().filter(hazards::admit).toList().forEach(take);
        continue;
      }
      List<Term> next = next(steps.size());
      if (next.stream().allMatch(hazards::admit)
          && (!Player.writes(next.get(0)) || admitsRest.test(hazards.after(next.get(0))))) {
        next.forEach(take);
      }
    }
    return new Script(table, steps);
  }

  private List<Term> next(int played) {
    int roll = dice.between(0, 99);
    if (played < 12 || roll < 22) {
      return List.of(put(words.row()));
    } else if (roll < 42) {
      return List.of(write(words.row()));
    } else if (roll < 47) {
      return List.of(Term.of("batch", dice.some(1, 6, () -> dice.percent(25) ? get() : write(words.row()))));
    } else if (roll < 48) {
      return List.of(invalid());
    }
    Term read = roll < 66 ? get() : scan();
    if (dice.percent(12)) {
      // The same read with and without a filter shows FilterCoverage what the filter did.
      Term plain = read.without("filter");
      return List.of(plain, plain.with(Term.of("filter", filters.tree(dice.percent(80) ? 0 : 1))));
    }
    return List.of(read);
  }

  private Term write(String row) {
    int roll = dice.between(0, 99);
    return roll < 65 ? mutation(row) : roll < 75 ? rowMutations(row) : check(row);
  }

  private Term mutation(String row) {
    int roll = dice.between(0, 99);
    return roll < 25 ? put(row) : roll < 70 ? delete(row) : roll < 80 ? increment(row) : append(row);
  }

  private Term put(String row) {
    return Term.of("put", row, dice.some(1, 5, () -> cell(words.column(), 80)), cellTtl(),
        dice.maybe(10, Term.of("at", words.time())));
  }

  private String cell(String column, int timedPercent) {
    return column + time(timedPercent) + "=" + words.value(column);
  }

  private String time(int percent) {
    return dice.percent(percent) ? "@" + words.time() : "";
  }

  private Term cellTtl() {
    return dice.maybe(7, Term.of("ttl", dice.pick(List.of(HOUR, WEEK)).toMillis()));
  }

  private Term delete(String row) {
    boolean wholeRow = dice.percent(10);
    return Term.of("delete", row, wholeRow ? null : dice.some(1, 3, this::marker),
        dice.maybe(wholeRow ? 80 : 10, Term.of("at", words.time())));
  }

  private Term marker() {
    String kind = dice.pick("family", "family-version", "column", "column", "version", "version", "version");
    String target = kind.startsWith("family") ? words.family() : words.column();
    return Term.of(kind, target + time(kind.equals("version") ? 55 : 85));
  }

  private Term increment(String row) {
    List<String> cells =
        dice.some(1, 3, () -> (dice.percent(80) ? words.counter() : words.column()) + time(10) + "=" + words.number());
    return Term.of("increment", row, cells, deltaOptions());
  }

  private Term append(String row) {
    List<String> columns = dice.some(1, 2, words::column);
    if (columns.stream().anyMatch(words::holdsNumbers)) {
      return increment(row);
    }
    return Term.of("append", row, columns.stream().map(column -> cell(column, 10)).toList(), deltaOptions());
  }

  private List<Term> deltaOptions() {
    return Term.of("", cellTtl(), dice.maybe(12, Term.of("time", words.timeRange())), dice.maybe(8, "quiet")).args();
  }

  private Term rowMutations(String row) {
    return Term.of("mutate", row, dice.some(1, 4, () -> mutation(row)));
  }

  private Term check(String row) {
    String column = words.column();
    int roll = dice.between(0, 99);
    Term condition = roll < 15 ? Term.of("absent", column)
        : roll < 65 ? Term.of("if", column, filters.operator(), Notation.word(words.value(column)))
        : Term.of("filter", filters.tree(2));
    return Term.of("check", row, condition, dice.percent(20) ? rowMutations(row) : mutation(row),
        dice.maybe(15, Term.of("time", words.timeRange())));
  }

  private Term get() {
    return Term.of(dice.percent(12) ? "exists" : "get", words.anyRow(), readOptions(true));
  }

  private Term scan() {
    boolean reversed = dice.percent(35);
    boolean raw = dice.percent(12);
    List<String> bounds = new ArrayList<>(List.of(words.anyRow(), words.anyRow()));
    if (dice.percent(95)) {
      bounds.sort((a, b) -> Arrays.compareUnsigned(Notation.bytes(a), Notation.bytes(b)) * (reversed ? -1 : 1));
    }
    return Term.of("scan", reversed ? "reversed" : null, raw ? "raw" : null,
        dice.maybe(30, Term.of(dice.pick("from", "from", "after"), bounds.get(0))),
        dice.maybe(30, Term.of(dice.pick("through", "until"), bounds.get(1))),
        readOptions(!raw),
        dice.maybe(10, Term.of("batch", dice.between(1, 4))),
        dice.maybe(12, Term.of("limit", dice.between(1, 4))),
        dice.maybe(15, Term.of("caching", dice.between(1, 3))),
        dice.maybe(12, Term.of("result-size", dice.pick("1", "200", "600"))),
        dice.maybe(12, "partial"));
  }

  private List<Term> readOptions(boolean mayNameColumns) {
    return Term.of("",
        dice.maybe(20, Term.of("families", dice.some(1, 2, words::family))),
        dice.maybe(mayNameColumns ? 25 : 0, Term.of("columns", dice.some(1, 4, words::column))),
        dice.maybe(60, Term.of("versions", dice.pick("2", "3", "1000", "1000"))),
        dice.maybe(18, Term.of("time", words.timeRange())),
        dice.maybe(8, Term.of("family-time", words.family(), words.timeRange())),
        dice.maybe(8, Term.of("family-limit", dice.between(0, 3))),
        dice.maybe(8, Term.of("family-offset", dice.between(1, 2))),
        dice.maybe(10, "on-demand"),
        dice.maybe(65, Term.of("filter", filters.tree(dice.between(1, 3))))).args();
  }

  /** Besides these, chance brings NO_OP, increments of text and filters that cannot work with a batch size. */
  private Term invalid() {
    String row = words.row();
    Term strangeFamily = dice.pick(List.of(put(row).with("x:a=x"), delete(row).with(Term.of("family", "x")),
        increment(row).with("x:n=#1"), Term.of("append", row, "x:a=x")));
    return dice.pick(List.of(
        strangeFamily,
        rowMutations(row).with(strangeFamily),
        Term.of("batch", put(words.row()), strangeFamily, get().with(Term.of("families", "x"))),
        Term.of("check", row, Term.of("absent", "x:a"), put(row)),
        Term.of("check", row, Term.of("absent", words.column()), strangeFamily),
        get().with(Term.of("columns", "x:a")),
        scan().with(Term.of("families", "x")),
        Term.of("scan", "raw", Term.of("columns", words.column())),
        Term.of("scan", Term.of("versions", 0))));
  }
}
