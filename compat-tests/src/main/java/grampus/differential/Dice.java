package grampus.differential;

import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.function.Supplier;

/** Seeded choices. {@link Random}'s sequence is specified, so a seed means the same on every JVM. */
final class Dice {
  private final Random random;

  Dice(long seed) {
    // Neighbouring seeds would otherwise begin with nearly the same numbers.
    random = new Random(new Random(seed).nextLong() ^ seed * 0x9E3779B97F4A7C15L);
  }

  Dice fork() {
    return new Dice(random.nextLong());
  }

  /** From {@code low} to {@code high}, both included. */
  int between(int low, int high) {
    return low + random.nextInt(high - low + 1);
  }

  boolean percent(int chance) {
    return random.nextInt(100) < chance;
  }

  <T> T pick(List<T> choices) {
    return choices.get(random.nextInt(choices.size()));
  }

  String pick(String... choices) {
    return pick(List.of(choices));
  }

  /** The value or null, which {@link Term#of} leaves out. */
  <T> T maybe(int chance, T value) {
    return percent(chance) ? value : null;
  }

  <T> List<T> some(int least, int most, Supplier<T> source) {
    List<T> values = new ArrayList<>();
    for (int left = between(least, most); left > 0; left--) {
      values.add(source.get());
    }
    return values;
  }
}
