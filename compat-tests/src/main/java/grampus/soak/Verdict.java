package grampus.soak;

import java.util.Locale;

/** Prints figures, and remembers whether any was past its limit. */
final class Verdict {
  private volatile boolean passed = true;

  static void note(String format, Object... values) {
    System.out.println(String.format(Locale.ROOT, format, values));
  }

  void under(String label, double figure, double limit) {
    judge(label, figure, "under", limit, figure < limit);
  }

  void atMost(String label, double figure, double limit) {
    judge(label, figure, "at most", limit, figure <= limit);
  }

  void atLeast(String label, double figure, double limit) {
    judge(label, figure, "at least", limit, figure >= limit);
  }

  void fail(Throwable cause) {
    passed = false;
    System.out.print("FAILED: ");
    cause.printStackTrace(System.out);
  }

  boolean passed() {
    return passed;
  }

  private void judge(String label, double figure, String relation, double limit, boolean holds) {
    note("%s: %,.2f (must be %s %,.2f)%s", label, figure, relation, limit, holds ? "" : " FAILED");
    if (!holds) {
      passed = false;
    }
  }
}
