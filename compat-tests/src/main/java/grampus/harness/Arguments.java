package grampus.harness;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Stream;

/** A command line of options that each take a value. Whatever is wrong is an {@link IllegalArgumentException}. */
public final class Arguments {
  private final Map<String, String> unread = new HashMap<>();

  private Arguments(String[] words) {
    for (int i = 0; i < words.length; i += 2) {
      if (i + 1 == words.length) {
        throw new IllegalArgumentException(words[i] + " is not an option followed by a value");
      }
      unread.put(words[i], words[i + 1]);
    }
  }

  /** Exits with the usage if that is asked for, if {@code reader} throws, or if it leaves an option unread. */
  public static <T> T parse(String[] words, String usage, Function<Arguments, T> reader) {
    if (List.of(words).contains("--help")) {
      System.out.println(usage);
      System.exit(0);
    }
    try {
      Arguments arguments = new Arguments(words);
      T options = reader.apply(arguments);
      if (!arguments.unread.isEmpty()) {
        throw new IllegalArgumentException("no such option: " + String.join(" ", arguments.unread.keySet()));
      }
      return options;
    } catch (IllegalArgumentException e) {
      System.err.println(e.getMessage() + "\n" + usage);
      System.exit(2);
      throw e;
    }
  }

  public boolean has(String option) {
    return unread.containsKey(option);
  }

  /** Null if the option is absent. */
  public String text(String option) {
    return unread.remove(option);
  }

  public int number(String option, int otherwise, int least) {
    String text = text(option);
    if (text != null && (!text.matches("\\d{1,9}") || Integer.parseInt(text) < least)) {
      throw new IllegalArgumentException(option + " takes a whole number of at least " + least + ", not " + text);
    }
    return text == null ? otherwise : Integer.parseInt(text);
  }

  public <T> T one(String option, List<T> all, Function<T, String> nameOf, T otherwise) {
    return has(option) ? named(text(option), all, nameOf) : otherwise;
  }

  /** Those that a list with commas names, in their own order. All, if the option is absent. */
  public <T> List<T> some(String option, List<T> all, Function<T, String> nameOf) {
    if (!has(option)) {
      return all;
    }
    List<T> chosen = Stream.of(text(option).split(",")).map(name -> named(name, all, nameOf)).toList();
    return all.stream().filter(chosen::contains).toList();
  }

  private static <T> T named(String name, List<T> all, Function<T, String> nameOf) {
    return all.stream().filter(item -> nameOf.apply(item).equalsIgnoreCase(name)).findFirst()
        .orElseThrow(() -> new IllegalArgumentException(name + " is none of " + all.stream().map(nameOf).toList()));
  }
}
