package grampus.bench;

import grampus.bench.Generator.Run;
import grampus.bench.Generator.Traffic;
import grampus.harness.Regions;
import grampus.harness.Rows;
import grampus.harness.Server;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;
import org.apache.hadoop.hbase.io.encoding.DataBlockEncoding;

/** Latency at a fixed rate: of gets and puts amid flushes and compactions, and of gets beside long calls. */
final class Tail {
  private static final int PUT_PERCENT = 50;
  /** Scaled down, so that seconds hold the flushes and compactions of minutes. */
  private static final long FLUSH_BYTES = 8 << 20;
  private static final int LEAST_FLUSHES = 8;
  private static final int TIME_FACTOR = 5;
  private static final Duration MAX_TIME = Duration.ofMinutes(2);
  private static final int LEAST_COMPACTED_FILES = 3;

  /** Calls a second for both servers: half of HBase's peak. Null until that is measured, unless the property says. */
  private static Long rate = Long.getLong("grampus.tail.rate");

  private Tail() {}

  static void measure(Contender contender, Options options, Figures figures) throws IOException, InterruptedException {
    if (rate == null && contender != Contender.HBASE) {
      measure(Contender.HBASE, options, new Figures());
    }
    int rows = options.rows();
    try (Server server = Generator.server(contender, options).start(); Fixture fixture = new Fixture(server, rows)) {
      Generator generator = new Generator(server, fixture);
      create(contender, fixture);
      Traffic peak = Traffic.peak(PUT_PERCENT);
      generator.warmUp(peak, rows, options.warmUpLimit());
      Run atPeak = generator.run(peak, rows, options.time());
      if (rate == null) {
        rate = Math.round(atPeak.perSecond("calls") / 2);
      }
      atPeak.report("peak of the mix", figures);
      figures.rate("fixed rate of the mix, calls/s", rate);
      measureMix(server, fixture, generator, options, figures);

      // Batches would otherwise make small files faster than one core merges them, and gets would wait for those.
      fixture.regions().admin().modifyTable(
          TableDescriptorBuilder.newBuilder(fixture.regions().admin().getDescriptor(fixture.regions().table()))
              .removeValue(TableDescriptorBuilder.MEMSTORE_FLUSHSIZE).build());
      compactAndCache(fixture, rows);
      for (String beside : List.of("scan", "get-batches", "put-batches")) {
        Traffic gets = Traffic.steady(0, Math.max(1, rate * (100 - PUT_PERCENT) / 100)).and("--beside", beside);
        generator.warmUp(gets, rows, options.warmUpLimit().dividedBy(5));
        Run run = generator.run(gets, rows, options.time());
        figures.cost("get beside " + beside + ", p99, µs", run.get("p99"));
        figures.rate(beside + " meanwhile, rows/s", run.perSecond("rows beside"));
      }
      try (Table table = fixture.table()) {
        Rows.verifyAll(table, rows);
      }
    }
  }

  /** One region of one cached file, which from then on flushes and compacts by itself. */
  private static void create(Contender contender, Fixture fixture) throws IOException {
    Peak.describeForGets(contender, fixture);
    fixture.makeLoaded();
    Regions regions = fixture.regions();
    DataBlockEncoding encoding =
        regions.admin().getDescriptor(regions.table()).getColumnFamily(Rows.FAMILY).getDataBlockEncoding();
    regions.admin().modifyTable(TableDescriptorBuilder.newBuilder(regions.table())
        .setColumnFamily(ColumnFamilyDescriptorBuilder.newBuilder(Rows.FAMILY).setDataBlockEncoding(encoding).build())
        // With only SPLIT_ENABLED off, HBase asks after each flush for a split, in place of a compaction.
        .setRegionSplitPolicyClassName("org.apache.hadoop.hbase.regionserver.DisabledRegionSplitPolicy")
        .setMemStoreFlushSize(FLUSH_BYTES)
        // Writes are held back no sooner than under the default flush size.
        .setValue("hbase.hregion.memstore.block.multiplier", "64")
        .setValue("hbase.hstore.blockingStoreFiles", "256")
        .build());
  }

  private static void compactAndCache(Fixture fixture, int rows) throws IOException, InterruptedException {
    fixture.regions().flush();
    fixture.regions().majorCompact();
    try (Table table = fixture.table()) {
      Rows.verifyAll(table, rows);
    }
  }

  private static void measureMix(Server server, Fixture fixture, Generator generator, Options options, Figures figures)
      throws IOException, InterruptedException {
    // Each server starts from one cached file, whatever it wrote at its own peak.
    compactAndCache(fixture, options.rows());
    long bytesPerSecond = Math.max(1, rate * PUT_PERCENT / 100 * Rows.STORED_BYTES);
    long seconds = Math.max(TIME_FACTOR * options.time().toSeconds(),
        Math.min(MAX_TIME.toSeconds(), LEAST_FLUSHES * FLUSH_BYTES / bytesPerSecond + 1));

    Turnover turnover = new Turnover(server, fixture.regions());
    Run run;
    try (turnover) {
      run = generator.run(Traffic.steady(PUT_PERCENT, rate), options.rows(), Duration.ofSeconds(seconds));
    }
    int compacted = turnover.compacted();
    if (compacted < LEAST_COMPACTED_FILES) {
      throw new IOException("too little upkeep for a tail: in " + seconds + " s at " + rate + " calls/s, "
          + turnover.written() + " files were written and " + compacted + " compacted away");
    }
    for (String percentile : List.of("p50", "p99", "p99.9", "max")) {
      figures.cost("mix, " + percentile + ", µs", run.get(percentile));
    }
    figures.cost("mix, server CPU per call, µs", run.server().workNanos() / 1e3 / run.get("calls"));
    figures.rate("mix, files written", turnover.written());
    figures.rate("mix, files compacted away", compacted);
  }
}
