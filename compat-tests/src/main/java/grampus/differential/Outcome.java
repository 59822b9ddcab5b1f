package grampus.differential;

import java.util.List;

/** For each step that was played, the answer of each side. Only the last can be a disagreement. */
record Outcome(Script script, List<List<String>> answers) {
  boolean differs() {
    return !answers.isEmpty() && last().stream().anyMatch(answer -> !answer.equals(last().get(0)));
  }

  /** Whether a server never answered. It may be spinning still, so the step must not be played again. */
  boolean hangs() {
    return differs() && last().stream().anyMatch(answer -> answer.contains("Timeout"));
  }

  List<String> answersOfFirstSide() {
    return answers.stream().map(step -> step.get(0)).toList();
  }

  /** The script up to the last step that was played. */
  Script played() {
    return script.withSteps(script.steps().subList(0, answers.size()));
  }

  /** The step on which the sides disagree, as a comment. */
  String lastStep() {
    return "# " + script.table().line() + "\n# " + script.steps().get(answers.size() - 1).line()
        + "\n# HBase:   " + last().get(0) + "\n# Grampus: " + last().get(1);
  }

  /** A script with the reference's answers, ready to be kept as a test. */
  @Override
  public String toString() {
    String text = script.print(answersOfFirstSide());
    return differs() ? text + "# Grampus: " + last().get(1) + "\n" : text;
  }

  private List<String> last() {
    return answers.get(answers.size() - 1);
  }
}
