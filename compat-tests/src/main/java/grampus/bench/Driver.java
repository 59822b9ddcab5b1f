package grampus.bench;

import grampus.harness.Folders;
import grampus.harness.Meter;
import grampus.harness.Server;
import grampus.harness.Threads;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.util.FutureUtils;

/** Warms up and measures workloads on one server. */
final class Driver {
  /** Warm: JIT compilers take no more than this share of each process's CPU, for {@link #WARM_ROUNDS} in a row. */
  static final double WARM_COMPILER_SHARE = 0.05;
  private static final Duration WARM_UP_ROUND = Duration.ofMillis(500);
  private static final int WARM_ROUNDS = 2;
  /** Workloads share most of their code, so a process gets two whole warm-ups, and a quarter more with each. */
  private static final double FIRST_WARM_UPS = 2;
  private static final double WARM_UPS_PER_WORKLOAD = 0.25;
  private static final Duration IDLE_SAMPLE = Duration.ofMillis(25);
  private static final int MAX_IDLE_SAMPLES = 200;
  private static final Duration SETTLED = Duration.ofSeconds(5);

  private final Meter client = new Meter(ProcessHandle.current().pid());
  private final Meter server;
  private final Path tableFiles;
  private final Fixture fixture;
  /** What the workloads so far have left of the time for warming up, in units of one's limit. */
  private double spareWarmUps = FIRST_WARM_UPS;

  Driver(Server server, Fixture fixture) {
    this.server = new Meter(server.pid());
    tableFiles = server.tableFiles();
    this.fixture = fixture;
  }

  /** A measurement in which the server's compiler was busy counts as more warm-up, while there is time for that. */
  Measurement warmUpAndMeasure(Workload workload, Options options, Runnable onStart)
      throws IOException, InterruptedException {
    Job job = workload.setup().prepare(fixture);
    spareWarmUps += WARM_UPS_PER_WORKLOAD;
    long limitNanos = options.warmUpLimit().toNanos();
    long start = System.nanoTime();
    long deadline = start + (long) (Math.min(1, spareWarmUps) * limitNanos);
    boolean isUsed = warmUp(workload, job, deadline);
    while (true) {
      long spentNanos = Math.min(System.nanoTime(), deadline) - start;
      Measurement measurement =
          measure(workload, isUsed ? workload.setup().prepare(fixture) : job, options.time(), onStart);
      if (measurement.server().compilerShare() <= WARM_COMPILER_SHARE || System.nanoTime() >= deadline) {
        spareWarmUps -= (double) spentNanos / Math.max(1, limitNanos);
        return measurement;
      }
      isUsed = true;
    }
  }

  /** Runs a workload until neither process compiles any more, or the deadline. Returns whether it ran at all. */
  private boolean warmUp(Workload workload, Job first, long deadline) throws IOException, InterruptedException {
    Job job = first;
    int round = 0;
    for (int warmRounds = 0; warmRounds < WARM_ROUNDS && System.nanoTime() < deadline;) {
      if (job.isOver(false)) {
        job = workload.setup().prepare(fixture);
      }
      Meter.Usage serverBefore = server.usage();
      Meter.Usage clientBefore = client.usage();
      Measurement run = run(workload, job, WARM_UP_ROUND, ++round);
      // Among 32 busy threads a compiler hardly gets the core, so its backlog shows only in a pause.
      awaitIdle();
      double share = Math.max(server.since(serverBefore).compilerShare(), client.since(clientBefore).compilerShare());
      // A job of a fixed size may be as long as many rounds.
      int rounds = (int) (run.wallNanos() / WARM_UP_ROUND.toNanos());
      warmRounds = share <= WARM_COMPILER_SHARE ? warmRounds + Math.max(1, rounds) : 0;
    }
    return round > 0;
  }

  Measurement measure(Workload workload, Duration time) throws IOException, InterruptedException {
    return measure(workload, workload.setup().prepare(fixture), time, () -> {});
  }

  /** The job is newly prepared, so that a server's speed and warm-up do not decide what the table holds. */
  private Measurement measure(Workload workload, Job job, Duration time, Runnable onStart)
      throws IOException, InterruptedException {
    awaitIdle();
    onStart.run();
    Measurement measurement = run(workload, job, time, 0);
    fixture.requireUndisturbed();
    try (Table table = fixture.table()) {
      job.verify(table);
    }
    return measurement;
  }

  /** Waits until the server has left the table's files alone for a while, and returns their size. */
  long settledBytes() throws IOException, InterruptedException {
    Map<Path, Long> before;
    Map<Path, Long> files = Folders.files(tableFiles);
    do {
      before = files;
      Thread.sleep(SETTLED.toMillis());
      files = Folders.files(tableFiles);
    } while (!files.equals(before) || fixture.regions().isCompacting());
    return Folders.bytes(tableFiles);
  }

  private Measurement run(Workload workload, Job job, Duration time, long seed)
      throws IOException, InterruptedException {
    Meter.Usage before = server.usage();
    long start = System.nanoTime();
    SplittableRandom seeds = new SplittableRandom(seed);
    List<Caller> callers = IntStream.range(0, workload.threads())
        .mapToObj(number -> new Caller(job, number, seeds.split(), start + time.toNanos())).toList();
    if (workload.isAsync()) {
      Client async = new Client.Async(fixture.asyncTable());
      FutureUtils.get(CompletableFuture.allOf(
          callers.stream().map(caller -> caller.start(async)).toArray(CompletableFuture<?>[]::new)));
    } else {
      try (Threads threads = new Threads(callers.size())) {
        threads.forEach(callers, caller -> caller.run(fixture));
      }
    }
    long wallNanos = System.nanoTime() - start;
    Meter.Usage used = server.since(before);
    return new Measurement(callers.stream().mapToLong(Caller::operations).sum(), wallNanos,
        callers.stream().flatMapToLong(Caller::latencyNanos).sorted().toArray(), used);
  }

  /** Waits, within bounds, until the two processes together use under a tenth of a core. */
  private void awaitIdle() throws IOException, InterruptedException {
    for (int sample = 0; sample < MAX_IDLE_SAMPLES; sample++) {
      long before = server.cpuNanos() + client.cpuNanos();
      Thread.sleep(IDLE_SAMPLE.toMillis());
      if (server.cpuNanos() + client.cpuNanos() - before < IDLE_SAMPLE.toNanos() / 10) {
        return;
      }
    }
  }
}
