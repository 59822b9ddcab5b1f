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
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.IntStream;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.util.FutureUtils;

/** Warms up and measures workloads on one server. */
final class Driver {
  private static final Duration WARM_UP_ROUND = Duration.ofMillis(500);
  /** Workloads share most of their code, so a process gets three whole warm-ups, and a third more with each. */
  private static final double FIRST_WARM_UPS = 3;
  private static final double WARM_UPS_PER_WORKLOAD = 1.0 / 3;
  private static final Duration SETTLED = Duration.ofSeconds(5);

  private final Meter server;
  private final WarmUp warmUp;
  private final Path tableFiles;
  private final Fixture fixture;
  /** What the workloads so far have left of the time for warming up, in units of one's limit. */
  private double spareWarmUps = FIRST_WARM_UPS;

  Driver(Server server, Fixture fixture) {
    this.server = new Meter(server.pid());
    warmUp = new WarmUp(List.of(this.server, new Meter(ProcessHandle.current().pid())));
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
      if (measurement.server().compilerShare() <= WarmUp.WARM_COMPILER_SHARE || System.nanoTime() >= deadline) {
        spareWarmUps -= (double) spentNanos / Math.max(1, limitNanos);
        return measurement;
      }
      isUsed = true;
    }
  }

  /** Returns whether it ran at all. */
  private boolean warmUp(Workload workload, Job first, long deadline) throws IOException, InterruptedException {
    AtomicReference<Job> job = new AtomicReference<>(first);
    return warmUp.run(deadline, round -> {
      if (job.get().isOver(false)) {
        job.set(workload.setup().prepare(fixture));
      }
      return Duration.ofNanos(run(workload, job.get(), WARM_UP_ROUND, round).wallNanos());
    });
  }

  Measurement measure(Workload workload, Duration time) throws IOException, InterruptedException {
    return measure(workload, workload.setup().prepare(fixture), time, () -> {});
  }

  /** The job is newly prepared, so that a server's speed and warm-up do not decide what the table holds. */
  private Measurement measure(Workload workload, Job job, Duration time, Runnable onStart)
      throws IOException, InterruptedException {
    warmUp.awaitIdle();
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
}
