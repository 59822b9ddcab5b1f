package grampus.harness;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;

/** A process that writes to a log file and cannot outlive this JVM. */
public final class Child {
  private static final Duration PATIENCE = Duration.ofMinutes(5);
  private static final int LOG_LINES_SHOWN = 60;

  private final List<String> command;
  private final Process process;
  private final Path log;

  public Child(ProcessBuilder builder, Path log) throws IOException {
    this.command = List.copyOf(builder.command());
    this.log = log;
    process = builder.redirectErrorStream(true).redirectOutput(log.toFile()).start();
    // The watchdog's input closes however the JVM ends, even by SIGKILL, which runs no shutdown hook.
    Process watchdog = new ProcessBuilder("sh", "-c", "trap '' INT; read -r _; kill -9 " + process.pid()).start();
    process.onExit().thenRun(() -> watchdog.toHandle().destroyForcibly());
  }

  /** Runs a command to its end and returns what it printed, or throws that if the command failed. */
  public static String run(ProcessBuilder builder) throws IOException {
    Path log = Files.createTempFile("grampus-", ".log");
    try {
      Child child = new Child(builder, log);
      if (child.awaitExit() != 0) {
        throw child.failure("failed");
      }
      return child.log();
    } finally {
      Files.delete(log);
    }
  }

  long pid() {
    return process.pid();
  }

  boolean isAlive() {
    return process.isAlive();
  }

  /** Standard output and standard error so far. */
  String log() throws IOException {
    return new String(Files.readAllBytes(log), StandardCharsets.UTF_8);
  }

  void awaitReady(BooleanSupplier ready) throws IOException {
    long deadline = System.nanoTime() + PATIENCE.toNanos();
    while (!ready.getAsBoolean()) {
      if (exitsWithin(Duration.ofMillis(5))) {
        throw failure("exited with status " + process.exitValue());
      }
      if (System.nanoTime() > deadline) {
        kill();
        throw failure("never got ready");
      }
    }
  }

  int awaitExit() throws IOException {
    if (!exitsWithin(PATIENCE)) {
      kill();
      throw failure("never exited");
    }
    return process.exitValue();
  }

  /** Sends SIGTERM and returns the exit status. */
  int stop() throws IOException {
    process.destroy();
    return awaitExit();
  }

  /** Sends SIGKILL and waits for the end. */
  void kill() {
    process.destroyForcibly().onExit().join();
  }

  /** Sends a signal, named without its SIG. */
  void signal(String name) throws IOException {
    run(new ProcessBuilder("sh", "-c", "kill -" + name + " " + process.pid()));
  }

  private boolean exitsWithin(Duration time) throws IOException {
    try {
      return process.waitFor(time.toMillis(), TimeUnit.MILLISECONDS);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw failure("was still awaited at an interrupt");
    }
  }

  private IOException failure(String what) throws IOException {
    List<String> lines = log().lines().toList();
    List<String> last = lines.subList(Math.max(0, lines.size() - LOG_LINES_SHOWN), lines.size());
    return new IOException(String.join(" ", command) + " " + what + ". Its log ends:\n" + String.join("\n", last));
  }
}
