package grampus.bench;

import grampus.harness.Meter;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

/** Brings the JIT compilers of some processes to rest. */
record WarmUp(List<Meter> processes) {
  /** Warm: compilers take no more than this share of each process's CPU, for {@link #WARM_TIME} on end. */
  static final double WARM_COMPILER_SHARE = 0.05;
  private static final Duration WARM_TIME = Duration.ofSeconds(1);
  private static final Duration IDLE_SAMPLE = Duration.ofMillis(25);
  private static final int MAX_IDLE_SAMPLES = 200;

  interface Round {
    /** Returns how long it kept the processes at work. */
    Duration run(int number) throws IOException, InterruptedException;
  }

  /** Runs rounds until they are warm, or {@link System#nanoTime} is past the deadline. Returns whether it ran any. */
  boolean run(long deadline, Round round) throws IOException, InterruptedException {
    int number = 0;
    for (Duration warm = Duration.ZERO; warm.compareTo(WARM_TIME) < 0 && System.nanoTime() < deadline;) {
      List<Meter.Usage> before = new ArrayList<>();
      for (Meter process : processes) {
        before.add(process.usage());
      }
      warm = warm.plus(round.run(++number));
      // Among 32 busy threads a compiler hardly gets the core, so its backlog shows only in a pause.
      awaitIdle();
      for (int i = 0; i < processes.size(); i++) {
        if (processes.get(i).since(before.get(i)).compilerShare() > WARM_COMPILER_SHARE) {
          warm = Duration.ZERO;
        }
      }
    }
    return number > 0;
  }

  /** Waits, within bounds, until the processes together use under a tenth of a core. */
  void awaitIdle() throws IOException, InterruptedException {
    for (int sample = 0; sample < MAX_IDLE_SAMPLES; sample++) {
      long before = cpuNanos();
      Thread.sleep(IDLE_SAMPLE.toMillis());
      if (cpuNanos() - before < IDLE_SAMPLE.toNanos() / 10) {
        return;
      }
    }
  }

  private long cpuNanos() throws IOException {
    long nanos = 0;
    for (Meter process : processes) {
      nanos += process.cpuNanos();
    }
    return nanos;
  }
}
