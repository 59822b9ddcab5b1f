package grampus.soak;

import grampus.harness.Arguments;
import java.io.IOException;
import java.time.Duration;
import java.util.List;

/** Long runs. Prints their figures, and exits with 1 if any is past its limit. */
public final class Soak {
  private static final String USAGE = """
      usage: make soak [SOAK='OPTION VALUE...']
        --soaks LIST        some of load, reclaim, regions, bucket, failover, hbase-failover, growth and chaos,
                            separated by commas (all)
        --memory N          the server's --memory in the load, in MiB (512)
        --load-megabytes N  of values, in rows of ten 100-byte cells (10000)
        --dead-megabytes N  the same, in the table that expires and the one whose rows are deleted (500)
        --ttl N             in seconds; that table must load within it (60)
        --regions N         how many regions are opened (2000)
        --bucket-parts LIST some of puts, batches, idle, cached, cold and start (all)
        --batch-threads N   how many threads send the batches of that part (16)
        --failovers N       how often a node is killed, and as often the master (10)
        --chaos-minutes N   for how long faults follow each other (30)""";

  private interface Body {
    void run(Options options, Verdict verdict) throws IOException, InterruptedException;
  }

  private record Part(String name, Body body) {}

  record Options(List<Part> parts, int memoryMebibytes, int loadRows, int deadRows, Duration ttl, int regions,
      List<Bucket.Part> bucketParts, int batchThreads, int failovers, Duration chaos) {
    static Options read(Arguments given) {
      return new Options(given.some("--soaks", PARTS, Part::name), given.number("--memory", 512, 16),
          rows(given.number("--load-megabytes", 10_000, 10)), rows(given.number("--dead-megabytes", 500, 10)),
          Duration.ofSeconds(given.number("--ttl", 60, 1)), given.number("--regions", 2000, 2),
          given.some("--bucket-parts", Bucket.PARTS, Bucket.Part::name), given.number("--batch-threads", 16, 1),
          given.number("--failovers", 10, 1), Duration.ofMinutes(given.number("--chaos-minutes", 30, 1)));
    }

    private static int rows(int megabytes) {
      if (megabytes > 2_000_000) {
        throw new IllegalArgumentException("a table takes at most 2000000 megabytes, not " + megabytes);
      }
      return megabytes * 1000;
    }
  }

  private static final List<Part> PARTS = List.of(new Part("load", LongLoad::run), new Part("reclaim", Reclaim::run),
      new Part("regions", Idle::run), new Part("bucket", Bucket::run), new Part("failover", Failover::run),
      new Part("hbase-failover", HbaseFailover::run), new Part("growth", Growth::run), new Part("chaos", Chaos::run));

  private Soak() {}

  public static void main(String[] arguments) throws InterruptedException {
    Options options = Arguments.parse(arguments, USAGE, Options::read);
    Verdict verdict = new Verdict();
    for (Part part : options.parts) {
      System.out.println("# " + part.name);
      try {
        part.body.run(options, verdict);
      } catch (IOException | RuntimeException | AssertionError e) {
        verdict.fail(e);
      }
    }
    System.out.println(verdict.passed() ? "# passed" : "# FAILED");
    System.exit(verdict.passed() ? 0 : 1);
  }
}
