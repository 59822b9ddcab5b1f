package grampus.differential;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Counts, for each layout and option of a family, the reads that got cells from the files that each step of
 * {@link Upkeep} left. A read earns credit only while the history has nothing of that family in a memstore.
 */
final class StorageCoverage {
  private static final String ANY = "any family";
  private static final List<String> OPTIONS =
      List.of(ANY, "ttl", "min-versions", "keep-deleted(TRUE)", "keep-deleted(TTL)", "new-version-behavior");

  /** For each trait, a count for each of {@link Upkeep#WORDS}. */
  private final Map<String, int[]> counts = new LinkedHashMap<>();

  StorageCoverage() {
    Stream.concat(OPTIONS.stream(), Layouts.allTraits().stream())
        .forEach(trait -> counts.put(trait, new int[Upkeep.WORDS.size()]));
  }

  void add(Outcome outcome) {
    List<Term> families = outcome.script().table().all("family");
    Written written = new Written(families);
    List<String> answers = outcome.answersOfFirstSide();
    int last = -1;
    for (int i = 0; i < answers.size(); i++) {
      Term step = outcome.script().steps().get(i);
      written.record(step);
      last = Upkeep.includes(step) ? Upkeep.WORDS.indexOf(step.word()) : last;
      for (Term family : families) {
        if (last >= 0 && answers.get(i).contains(" " + family.text(0) + ":")
            && written.unflushed().stream().noneMatch(entry -> entry.family().equals(family.text(0)))) {
          for (String trait : traits(family)) {
            counts.get(trait)[last]++;
          }
        }
      }
    }
  }

  private static List<String> traits(Term family) {
    List<String> traits = new ArrayList<>(Layouts.traits(family.find("layout").orElseThrow()));
    OPTIONS.stream().filter(option -> option.equals(ANY) || family.has(option)
        || family.args().stream().anyMatch(given -> given.toString().equals(option))).forEach(traits::add);
    return traits;
  }

  /** What was never read. Splits and merges are few, so only a long run must meet them under every trait. */
  List<String> gaps(boolean isLong) {
    List<String> gaps = new ArrayList<>();
    counts.forEach((trait, reads) -> {
      for (String word : Upkeep.WORDS) {
        boolean due = isLong || trait.equals(ANY) || !Upkeep.reshapes(Term.of(word));
        if (due && reads[Upkeep.WORDS.indexOf(word)] == 0) {
          gaps.add(trait + " after " + word);
        }
      }
    });
    return gaps;
  }

  @Override
  public String toString() {
    return counts.entrySet().stream().map(entry -> entry.getKey() + " "
            + Arrays.stream(entry.getValue()).mapToObj(Integer::toString).collect(Collectors.joining("/")))
        .collect(Collectors.joining(", ", "reads of files after " + String.join("/", Upkeep.WORDS) + ": ", ""));
  }
}
