package upstream;

import java.io.PrintStream;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashSet;
import java.util.Set;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.junit.internal.runners.statements.FailOnTimeout;
import org.junit.runner.Description;
import org.junit.runner.JUnitCore;
import org.junit.runner.Request;
import org.junit.runner.manipulation.Filter;
import org.junit.runner.notification.Failure;
import org.junit.runner.notification.RunListener;
import org.junit.runners.model.Statement;

/** Runs the named tests of one class and prints PASS or FAIL for each. Arguments: SECONDS Class#method... */
public class Main extends RunListener {
  static final String HBASE = "org.apache.hadoop.hbase.";
  private static final PrintStream OUT = System.out;
  private static final Set<String> pending = Collections.synchronizedSet(new LinkedHashSet<>());
  private static long seconds;
  private static volatile long started = System.currentTimeMillis();
  private static volatile Throwable failure, classFailure;

  public static void main(String[] args) throws Exception {
    seconds = Long.parseLong(args[0]);
    pending.addAll(Arrays.asList(args).subList(1, args.length));
    System.setOut(System.err);
    Patches.apply();
    // Class set-up and tear-down run outside the timeout of a test.
    Executors.newSingleThreadScheduledExecutor().scheduleAtFixedRate(() -> {
      if (System.currentTimeMillis() - started > 2000 * seconds) exit(new TimeoutException("the class hangs"));
    }, 1, 1, TimeUnit.SECONDS);
    try {
      JUnitCore junit = new JUnitCore();
      junit.addListener(new Main());
      junit.run(Request.aClass(Class.forName(HBASE + args[1].split("#")[0])).filterWith(new Filter() {
        public boolean shouldRun(Description test) {
          return test.isTest() ? pending.contains(name(test)) : test.getChildren().stream().anyMatch(this::shouldRun);
        }

        public String describe() { return "the list"; }
      }));
      Cluster.wipe();
    } catch (Throwable e) {
      if (classFailure == null) classFailure = e;
    }
    exit(new AssertionError("did not run: unknown or ignored"));
  }

  /** Wraps a test together with its set-up and tear-down. */
  public static Statement timed(Statement test) {
    return FailOnTimeout.builder().withTimeout(seconds, TimeUnit.SECONDS).build(test);
  }

  /** Wraps the body of a test, which counts only if it calls the server. */
  public static Statement counted(Statement body) {
    return new Statement() {
      public void evaluate() throws Throwable {
        long before = Cluster.calls.get();
        body.evaluate();
        if (Cluster.calls.get() == before) throw new AssertionError("made no call to the server");
      }
    };
  }

  /** Fails the running test, even if it catches what is thrown. */
  public static Error unreachable(String what) {
    Error error = new AssertionError("not reachable on an external server: " + what);
    if (failure == null) failure = error;
    return error;
  }

  @Override public void testStarted(Description test) {
    failure = null;
    started = System.currentTimeMillis();
  }

  @Override public void testFailure(Failure f) {
    if (failure == null) failure = f.getException();
    if (classFailure == null && !pending.contains(name(f.getDescription()))) classFailure = f.getException();
  }

  @Override public void testAssumptionFailure(Failure f) { testFailure(f); }

  @Override public void testFinished(Description test) {
    if (pending.remove(name(test))) report(name(test), failure);
  }

  private static String name(Description test) {
    String method = String.valueOf(test.getMethodName()).replaceFirst("(?s)\\[(\\d+):.*", "[$1]");
    return test.getClassName().replace(HBASE, "") + "#" + method;
  }

  private static void report(String test, Throwable cause) {
    OUT.printf("%s %s (%d ms)%n", cause == null ? "PASS" : "FAIL", test, System.currentTimeMillis() - started);
    for (int depth = 0; cause != null && depth < 4; cause = cause.getCause(), depth++) {
      cause.toString().lines().limit(4).forEach(line -> OUT.printf("    %.300s%n", line));
      Arrays.stream(cause.getStackTrace()).filter(frame -> frame.getClassName().matches(HBASE + ".*Test.*"))
        .limit(2).forEach(frame -> OUT.println("      at " + frame));
    }
  }

  private static void exit(Throwable otherwise) {
    for (String test : pending.toArray(new String[0])) report(test, classFailure != null ? classFailure : otherwise);
    Runtime.getRuntime().halt(0);
  }
}
