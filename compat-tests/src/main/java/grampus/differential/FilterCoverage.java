package grampus.differential;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Counts the reads in which each filter and comparator accepted cells, and those in which it rejected some. Only a
 * filter at the root of its tree earns credit, and only right after the same read without it: then nothing else can
 * explain the difference. KeyOnlyFilter rejects no cell, so for it a changed answer counts.
 */
final class FilterCoverage {
  private static final class Count {
    int accepted;
    int rejected;

    boolean isGap() {
      return accepted == 0 || rejected == 0;
    }
  }

  private final Map<String, Count> counts = new LinkedHashMap<>();

  FilterCoverage() {
    Stream.of(FilterGenerator.BRANCHES, FilterGenerator.LEAVES, FilterGenerator.COMPARATORS)
        .flatMap(List::stream).forEach(name -> counts.put(name, new Count()));
  }

  void add(Outcome outcome) {
    List<Term> steps = outcome.script().steps();
    List<String> answers = outcome.answersOfFirstSide();
    for (int i = 1; i < answers.size(); i++) {
      Term step = steps.get(i);
      if (step.has("filter") && step.without("filter").equals(steps.get(i - 1)) && !Player.isError(answers.get(i))) {
        credit(step.find("filter").orElseThrow().arg(0), answers.get(i - 1), answers.get(i));
      }
    }
  }

  private void credit(Term filter, String unfiltered, String filtered) {
    boolean rejected = filter.is("key-only") ? !filtered.equals(unfiltered) : cells(filtered) < cells(unfiltered);
    Stream<String> comparators = filter.args().stream().map(Term::word).filter(FilterGenerator.COMPARATORS::contains);
    Stream.concat(Stream.of(filter.word()), comparators).map(counts::get).forEach(count -> {
      count.accepted += cells(filtered) > 0 ? 1 : 0;
      count.rejected += rejected ? 1 : 0;
    });
  }

  private static long cells(String answer) {
    return answer.chars().filter(c -> c == '@').count();
  }

  /** The filters and comparators that never accepted, or never rejected. */
  List<String> gaps() {
    return counts.keySet().stream().filter(name -> counts.get(name).isGap()).toList();
  }

  @Override
  public String toString() {
    return counts.entrySet().stream()
        .map(entry -> entry.getKey() + " " + entry.getValue().accepted + "/" + entry.getValue().rejected)
        .collect(Collectors.joining(", ", "reads that accepted/rejected cells: ", ""));
  }
}
