package grampus.differential;

import java.util.ArrayList;
import java.util.List;

/**
 * A table and a history of steps on it. As text, each answer other than {@code ok} follows its
 * step:
 *
 * <pre>
 * table family(f versions(2)) family(g) splits(m)
 * put r f:q@1=old f:q@2=new
 * flush
 * scan versions(2) filter(value(EQUAL binary(old)))
 *   => r f:q@1=old
 * </pre>
 *
 * {@link Notation} has the spelling of cells, {@link Requests} the steps, {@link Filters} the
 * filters, {@link Upkeep} flushes and the like, {@link Player} the answers and {@link Side} the options of a table.
 */
record Script(Term table, List<Term> steps) {
  static final String OK = "ok";
  private static final String ARROW = "=> ";

  /** A script with the answers that it must get, named by the comment above it. */
  record Case(String name, Script script, List<String> answers) {}

  /** Reads the cases of a file. Each begins at a {@code table} line. */
  static List<Case> parse(String text) {
    List<Case> cases = new ArrayList<>();
    List<String> comment = new ArrayList<>();
    for (String line : text.lines().map(String::strip).toList()) {
      if (line.startsWith("#")) {
        comment.add(line.substring(1).strip());
        continue;
      }
      if (line.startsWith("table ")) {
        Script script = new Script(Term.parse(line), new ArrayList<>());
        cases.add(new Case(String.join(" ", comment), script, new ArrayList<>()));
      } else if (!line.isEmpty()) {
        if (cases.isEmpty()) {
          throw new IllegalArgumentException("a script begins with its table, not: " + line);
        }
        addLine(cases.get(cases.size() - 1), line);
      }
      comment.clear();
    }
    return cases;
  }

  private static void addLine(Case to, String line) {
    if (line.startsWith(ARROW)) {
      to.answers.set(to.answers.size() - 1, line.substring(ARROW.length()));
    } else {
      to.script.steps.add(Term.parse(line));
      to.answers.add(OK);
    }
  }

  /** The rows at which a table is split from the start. */
  static List<String> splits(Term table) {
    return table.all("splits").stream().flatMap(rows -> rows.args().stream()).map(Term::word).toList();
  }

  List<Term> upkeep() {
    return steps.stream().filter(Upkeep::includes).toList();
  }

  Script withSteps(List<Term> others) {
    return new Script(table, others);
  }

  /** The text of as many steps as there are answers. */
  String print(List<String> answers) {
    StringBuilder text = new StringBuilder(table.line()).append('\n');
    for (int i = 0; i < answers.size(); i++) {
      text.append(steps.get(i).line()).append('\n');
      if (!answers.get(i).equals(OK)) {
        text.append("  ").append(ARROW).append(answers.get(i)).append('\n');
      }
    }
    return text.toString();
  }
}
