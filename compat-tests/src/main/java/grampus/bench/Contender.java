package grampus.bench;

import grampus.harness.Server;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;
import org.apache.hadoop.hbase.client.Durability;
import org.apache.hadoop.hbase.io.encoding.DataBlockEncoding;

/** All that the benchmark does differently for the two servers. */
enum Contender {
  HBASE("HBase", Server.Kind.HBASE) {
    @Override
    List<String> arguments(Workload.Sync sync, Options options) {
      return List.of(
          // Its throttle would be measured in place of its compaction.
          "hbase.regionserver.throughput.controller="
              + "org.apache.hadoop.hbase.regionserver.throttle.NoLimitThroughputController",
          // Compacted files would otherwise count towards the table's size for two minutes.
          "hbase.hfile.compaction.discharger.interval=2000",
          "hfile.block.cache.size=0.5",
          // The blocks of earlier workloads' tables would otherwise burden its collector.
          "hbase.rs.evictblocksonclose=true",
          "hbase.regionserver.global.memstore.size=0.3",
          // A handler waits for its write's sync, so with fewer, the clients' writes could not all share one.
          "hbase.regionserver.handler.count=" + Workload.MAX_THREADS,
          // As on HDFS. The local file system's small blocks would make the WAL roll four times as often.
          "hbase.regionserver.hlog.blocksize=" + (256 << 20),
          "hbase.regionserver.enable.table.latencies=false",
          "hbase.regionserver.enable.table.query.meter=false",
          "hbase.regionserver.enable.server.query.meter=false");
    }

    @Override
    List<String> argumentsForCache(long mebibytes, Options options) {
      return argumentsAnd("hfile.block.cache.size=" + (double) mebibytes / options.memoryMebibytes(), options);
    }

    @Override
    List<String> argumentsForManyRegions(Options options) {
      return argumentsAnd(MSLAB + "=false", options);
    }

    private List<String> argumentsAnd(String override, Options options) {
      return Stream.concat(arguments(Workload.Sync.BUFFERED, options).stream(), Stream.of(override)).toList();
    }

    /** On one core the serial collector takes the least CPU. */
    @Override
    Server tuned(List<String> arguments, Options options) {
      String heap = options.memoryMebibytes() + "m";
      return super.tuned(arguments, options).environment("JAVA_OPTS",
          "-Xms" + heap + " -Xmx" + heap + " -Xmn1g -XX:+UseSerialGC -XX:+UseTransparentHugePages");
    }

    /** The table decides, so that one warm process serves both durabilities. */
    @Override
    void describeTable(Fixture fixture, Workload workload, Options options) {
      fixture.describe(workload.shape(), Objects.requireNonNullElse(options.hbaseEncoding(), workload.hbaseEncoding()),
          workload.sync() == Workload.Sync.FSYNC ? Durability.FSYNC_WAL : Durability.USE_DEFAULT,
          workload.shape().regions() > 1 ? Map.of(MSLAB, "false") : Map.of());
    }
  },

  GRAMPUS("Grampus", Server.Kind.DIRECTORY) {
    @Override
    List<String> arguments(Workload.Sync sync, Options options) {
      return arguments(options.memoryMebibytes(), sync);
    }

    /** Its cache has no size of its own, so its whole budget is held to that of HBase's cache. */
    @Override
    List<String> argumentsForCache(long mebibytes, Options options) {
      return arguments(mebibytes, Workload.Sync.BUFFERED);
    }

    @Override
    List<String> argumentsForManyRegions(Options options) {
      return arguments(Workload.Sync.FSYNC, options);
    }

    private List<String> arguments(long mebibytes, Workload.Sync sync) {
      return List.of("--memory", mebibytes + "MiB", "--wal-sync", sync.name().toLowerCase(Locale.ROOT));
    }

    @Override
    void describeTable(Fixture fixture, Workload workload, Options options) {
      fixture.describe(workload.shape(), DataBlockEncoding.NONE, Durability.USE_DEFAULT, Map.of());
    }
  };

  /** With MSLAB each region that is written to takes 2 MB. */
  private static final String MSLAB = "hbase.hregion.memstore.mslab.enabled";

  private final String title;
  private final Server.Kind kind;

  Contender(String title, Server.Kind kind) {
    this.title = title;
    this.kind = kind;
  }

  List<String> argumentsFor(Workload workload, Options options) {
    Shape shape = workload.shape();
    return shape.isCached() ? arguments(workload.sync(), options)
        : argumentsForCache(shape.cacheMebibytes(options.rows()), options);
  }

  abstract List<String> arguments(Workload.Sync sync, Options options);

  abstract List<String> argumentsForCache(long mebibytes, Options options);

  abstract List<String> argumentsForManyRegions(Options options);

  abstract void describeTable(Fixture fixture, Workload workload, Options options);

  /** An unstarted server with default settings, pinned to its core. */
  Server untuned(Options options) {
    return Server.of(kind).launcher("taskset", "--cpu-list", options.serverCore()).environment("STOCK_LOG", "WARN");
  }

  Server tuned(List<String> arguments, Options options) {
    return untuned(options).arguments(arguments.toArray(String[]::new));
  }

  @Override
  public String toString() {
    return title;
  }
}
