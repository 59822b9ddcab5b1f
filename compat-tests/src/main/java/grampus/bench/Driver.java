package grampus.bench;

import grampus.harness.Folders;
import grampus.harness.Meter;
import grampus.harness.Server;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.LongAdder;
import java.util.stream.LongStream;
import org.apache.hadoop.hbase.client.Table;

/** Warms up and measures workloads on one server. Each thread makes its next call when the last is answered. */
final class Driver {
  private static final Duration WARM_UP_ROUND = Duration.ofSeconds(1);
  /** Warm: JIT compilers take less than this share of each process's CPU, for this many rounds in a row. */
  private static final double WARM_COMPILER_SHARE = 0.04;
  private static final int WARM_ROUNDS = 2;
  private static final Duration IDLE_SAMPLE = Duration.ofMillis(50);
  private static final int MAX_IDLE_SAMPLES = 100;
  private static final Duration SETTLED = Duration.ofSeconds(5);

  private final Meter client = new Meter(ProcessHandle.current().pid());
  private final Meter server;
  private final Path tableFiles;
  private final Fixture fixture;

  Driver(Server server, Fixture fixture) {
    this.server = new Meter(server.pid());
    tableFiles = server.tableFiles();
    this.fixture = fixture;
  }

  /** Runs a workload until neither process compiles any more, or the limit has passed. */
  void warmUp(Workload workload, Duration limit) throws IOException, InterruptedException {
    Job job = workload.setup().prepare(fixture);
    long deadline = System.nanoTime() + limit.toNanos();
    for (int round = 1, warmRounds = 0; warmRounds < WARM_ROUNDS && System.nanoTime() < deadline; round++) {
      if (job.isOver(false)) {
        job = workload.setup().prepare(fixture);
      }
      Meter.Usage serverBefore = server.usage();
      Meter.Usage clientBefore = client.usage();
      run(job, workload.threads(), WARM_UP_ROUND, round);
      // Among 32 busy threads a compiler hardly gets the core, so its backlog shows only in a pause.
      awaitIdle();
      double share = Math.max(server.since(serverBefore).compilerShare(), client.since(clientBefore).compilerShare());
      warmRounds = share < WARM_COMPILER_SHARE ? warmRounds + 1 : 0;
    }
  }

  /** Starts from a newly prepared table, so that a server's speed and warm-up do not decide what it holds. */
  Measurement measure(Workload workload, Duration time) throws IOException, InterruptedException {
    Job job = workload.setup().prepare(fixture);
    awaitIdle();
    Measurement measurement = run(job, workload.threads(), time, 0);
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

  private Measurement run(Job job, int threads, Duration time, long seed) throws IOException, InterruptedException {
    Meter.Usage before = server.usage();
    long start = System.nanoTime();
    SplittableRandom seeds = new SplittableRandom(seed);
    LongAdder operations = new LongAdder();
    List<Callable<LongStream>> callers = new ArrayList<>();
    for (int i = 0; i < threads; i++) {
      int thread = i;
      SplittableRandom random = seeds.split();
      callers.add(() -> callUntil(start + time.toNanos(), job, thread, random, operations));
    }
    ExecutorService pool = Executors.newFixedThreadPool(threads);
    try {
      List<Future<LongStream>> results = pool.invokeAll(callers);
      long wallNanos = System.nanoTime() - start;
      Meter.Usage used = server.since(before);
      LongStream latencies = LongStream.empty();
      for (Future<LongStream> result : results) {
        latencies = LongStream.concat(latencies, result.get());
      }
      return new Measurement(operations.sum(), wallNanos, latencies.sorted().toArray(), used);
    } catch (ExecutionException e) {
      throw new IOException(e.getCause());
    } finally {
      pool.shutdownNow();
    }
  }

  /** Makes at least one call, and returns the latency of each. */
  private LongStream callUntil(long deadline, Job job, int thread, SplittableRandom random, LongAdder operations)
      throws IOException {
    LongStream.Builder latencies = LongStream.builder();
    try (Table table = fixture.table()) {
      long now = System.nanoTime();
      do {
        long start = now;
        operations.add(job.call(table, thread, random));
        now = System.nanoTime();
        latencies.add(now - start);
      } while (!job.isOver(now >= deadline));
    }
    return latencies.build();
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
