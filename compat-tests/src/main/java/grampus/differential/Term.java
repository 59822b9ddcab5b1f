package grampus.differential;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * A word with arguments, such as {@code filter(prefix(a))}. Every line of a script is one term,
 * written without its outer parentheses, so the shrinker can cut any request down without knowing
 * what it means.
 */
record Term(String word, List<Term> args) {
  private static final Pattern TOKEN = Pattern.compile("([^\\s()]+)(\\()?|\\)");

  Term {
    args = List.copyOf(args);
  }

  /** Builds a term from terms, collections of them and plain words. Nulls are left out. */
  static Term of(String word, Object... args) {
    List<Term> terms = new ArrayList<>();
    for (Object arg : args) {
      if (arg instanceof Term term) {
        terms.add(term);
      } else if (arg instanceof List<?> list) {
        terms.addAll(of(word, list.toArray()).args);
      } else if (arg != null) {
        terms.add(new Term(arg.toString(), List.of()));
      }
    }
    return new Term(word, terms);
  }

  static Term parse(String line) {
    Deque<Term> open = new ArrayDeque<>();
    for (Matcher token = TOKEN.matcher(line); token.find(); ) {
      if (token.group(2) != null || open.isEmpty()) {
        open.push(of(token.group()));
      } else if (token.group(1) != null) {
        open.push(open.pop().with(token.group(1)));
      } else if (open.size() > 1) {
        Term done = open.pop();
        open.push(open.pop().with(new Term(done.word.replace("(", ""), done.args)));
      } else {
        throw new IllegalArgumentException("unbalanced parentheses: " + line);
      }
    }
    if (open.size() != 1) {
      throw new IllegalArgumentException("unbalanced parentheses: " + line);
    }
    return open.pop();
  }

  Term with(Object... more) {
    return of(word, args, of(word, more).args);
  }

  Term without(String option) {
    return new Term(word, args.stream().filter(arg -> !arg.is(option)).toList());
  }

  boolean is(String name) {
    return word.equals(name);
  }

  Term arg(int index) {
    return args.get(index);
  }

  String text(int index) {
    return arg(index).word;
  }

  int number(int index) {
    return Integer.parseInt(text(index));
  }

  List<Term> from(int index) {
    return args.subList(index, args.size());
  }

  List<Term> all(String option) {
    return args.stream().filter(arg -> arg.is(option)).toList();
  }

  Optional<Term> find(String option) {
    for (Term arg : args) {
      if (arg.is(option)) {
        return Optional.of(arg);
      }
    }
    return Optional.empty();
  }

  boolean has(String option) {
    return find(option).isPresent();
  }

  int number(String option, int otherwise) {
    return find(option).map(term -> term.number(0)).orElse(otherwise);
  }

  /** The terms at any depth that have one of these words. */
  Stream<Term> search(String... words) {
    return collect(List.of(words), new ArrayList<>()).stream();
  }

  boolean contains(String... words) {
    return !collect(List.of(words), new ArrayList<>()).isEmpty();
  }

  private List<Term> collect(List<String> words, List<Term> found) {
    if (words.contains(word)) {
      found.add(this);
    }
    for (Term arg : args) {
      arg.collect(words, found);
    }
    return found;
  }

  IllegalArgumentException unknown() {
    return new IllegalArgumentException("not understood: " + this);
  }

  String line() {
    return args.isEmpty() ? word : word + " " + arguments();
  }

  @Override
  public String toString() {
    return args.isEmpty() ? word : word + "(" + arguments() + ")";
  }

  private String arguments() {
    return args.stream().map(Term::toString).collect(Collectors.joining(" "));
  }
}
