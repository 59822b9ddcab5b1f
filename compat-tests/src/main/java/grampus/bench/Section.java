package grampus.bench;

import static grampus.bench.Shape.BASE;
import static grampus.bench.Workload.MAX_THREADS;
import static grampus.bench.Workload.Sync.BUFFERED;
import static grampus.bench.Workload.Sync.FSYNC;
import static org.apache.hadoop.hbase.io.encoding.DataBlockEncoding.NONE;
import static org.apache.hadoop.hbase.io.encoding.DataBlockEncoding.ROW_INDEX_V1;

import grampus.bench.Workload.Setup;
import grampus.bench.Workload.Sync;
import grampus.harness.Layout;
import grampus.harness.Rows;
import java.io.IOException;
import java.util.List;
import org.apache.hadoop.hbase.io.compress.Compression.Algorithm;
import org.apache.hadoop.hbase.io.encoding.DataBlockEncoding;

/** The table of workloads. Each differs from the base in one thing. */
record Section(String name, List<Workload> workloads) {
  /** Most shapes are scaled to about a quarter of the base table's bytes, as loading would take most of the time. */
  private static final Shape SMALL = BASE.scale(0.25);
  private static final Shape ONE_CELL = BASE.cells(1, 100);
  private static final Shape WIDE = BASE.cells(Rows.WIDE_COLUMNS, 100).scale(0.00025);
  private static final Shape TEN_BYTES = SMALL.cells(Rows.COLUMNS, 10);
  private static final Shape KILOBYTE = BASE.cells(Rows.COLUMNS, 1_000).scale(0.035);
  private static final Shape MEGABYTE = BASE.cells(1, Layout.MAX_VALUE_BYTES).scale(0.001);
  private static final Shape MEMSTORE = SMALL.files(0);
  private static final Shape EIGHT_FILES = SMALL.files(8);
  private static final Shape VERSIONS = BASE.versions(25).scale(0.01);
  private static final Shape MARKERS = BASE.markers(10).scale(0.025);
  /** So large that a tenth of it is a budget in which a server can work. */
  private static final Shape UNCACHED = BASE.scale(4).uncached();
  private static final Shape UNCACHED_ZSTD = UNCACHED.codec(Algorithm.ZSTD);

  /**
   * Neighbours with the same shape and encoding share a loaded table. A line that is cheap to repeat comes before a
   * dear one that needs the same code compiled. The many regions are their process's last table, never to be dropped.
   * A row index is of no use where a block holds only a row or two.
   */
  static final List<Section> ALL = List.of(
      new Section("writes",
          calls("put-32", BASE, NONE, Writes::put),
          lone("put-1", BUFFERED, NONE, Writes::put),
          async("async-put", BUFFERED, NONE, Writes::put),
          calls("hot-counter", BASE, NONE, Writes::hotCounter),
          calls("append", BASE, NONE, Writes::append),
          calls("check-and-mutate", BASE, NONE, Writes::checkAndMutate),
          calls("row-mutations", BASE, NONE, Writes::rowMutations),
          rows("batch", BASE, NONE, Writes::batch),
          calls("delete", SMALL, NONE, Writes::delete),
          rows("load", BASE, NONE, Load::prepare),
          rows("load-zstd", SMALL.codec(Algorithm.ZSTD), NONE, Load::prepare)),
      new Section("synced-writes",
          new Workload("put-32-fsync", "call", MAX_THREADS, FSYNC, NONE, Writes::put),
          lone("put-1-fsync", FSYNC, NONE, Writes::put),
          async("async-put-fsync", FSYNC, NONE, Writes::put),
          new Workload("hot-counter-fsync", "call", MAX_THREADS, FSYNC, NONE, Writes::hotCounter)),
      new Section("long-scans",
          rows("full-scan", BASE, NONE, Reads::fullScan),
          rows("filtered-scan", BASE, NONE, Filtered::byValue),
          rows("regex-scan", BASE, NONE, Filtered::byRegex),
          rows("row-count", BASE, NONE, Filtered::rowCount)),
      new Section("gets",
          calls("get-32", BASE, ROW_INDEX_V1, Reads::get),
          lone("get-1", BUFFERED, ROW_INDEX_V1, Reads::get),
          async("async-get", BUFFERED, ROW_INDEX_V1, Reads::get),
          calls("exists", BASE, ROW_INDEX_V1, Reads::exists),
          rows("multi-get", BASE, ROW_INDEX_V1, Reads::multiGet)),
      new Section("seeking-scans",
          calls("short-scan", BASE, ROW_INDEX_V1, Reads::shortScan),
          async("async-short-scan", BUFFERED, ROW_INDEX_V1, Reads::shortScan),
          calls("reversed-scan", BASE, ROW_INDEX_V1, Reads::reversedScan),
          calls("prefix-scan", BASE, ROW_INDEX_V1, Filtered::byPrefix),
          calls("multi-range-scan", BASE, ROW_INDEX_V1, Filtered::byRanges),
          rows("fuzzy-scan", BASE, ROW_INDEX_V1, Filtered::fuzzy)),
      new Section("ycsb", ycsb(Ycsb.Mix.A), ycsb(Ycsb.Mix.B), ycsb(Ycsb.Mix.C), ycsb(Ycsb.Mix.D), ycsb(Ycsb.Mix.E),
          ycsb(Ycsb.Mix.F)),
      new Section("sizes",
          calls("get-1-cell", ONE_CELL, ROW_INDEX_V1, Reads::get),
          calls("wide-row-get", WIDE, NONE, Reads::get),
          calls("wide-row-slice", WIDE, NONE, Filtered::columnSlice),
          rows("full-scan-10b", TEN_BYTES, NONE, Reads::fullScan),
          calls("get-1kb", KILOBYTE, ROW_INDEX_V1, Reads::get),
          rows("load-1mb", MEGABYTE, NONE, Load::prepare),
          calls("get-1mb", MEGABYTE, NONE, Reads::get)),
      new Section("storage",
          calls("get-memstore", MEMSTORE, NONE, Reads::get),
          calls("short-scan-memstore", MEMSTORE, NONE, Reads::shortScan),
          calls("get-8-files", EIGHT_FILES, ROW_INDEX_V1, Reads::get),
          calls("missing-row-8-files", EIGHT_FILES, ROW_INDEX_V1, Reads::missingRow),
          calls("short-scan-8-files", EIGHT_FILES, ROW_INDEX_V1, Reads::shortScan),
          calls("get-versions", VERSIONS, NONE, Reads::get),
          rows("full-scan-markers", MARKERS, NONE, Reads::fullScan),
          rows("multi-get-1000-regions", SMALL.regions(1_000), ROW_INDEX_V1, Reads::multiGet)),
      // A block that is read once repays no row index.
      new Section("uncached",
          rows("full-scan-uncached", UNCACHED, NONE, Reads::fullScan),
          calls("get-uncached", UNCACHED, NONE, Reads::get),
          calls("short-scan-uncached", UNCACHED, NONE, Reads::shortScan),
          rows("full-scan-uncached-zstd", UNCACHED_ZSTD, NONE, Reads::fullScan),
          calls("get-uncached-zstd", UNCACHED_ZSTD, NONE, Reads::get),
          calls("short-scan-uncached-zstd", UNCACHED_ZSTD, NONE, Reads::shortScan)),
      new Section("tls",
          calls("get-32", BASE, ROW_INDEX_V1, Reads::get).overTls(),
          calls("short-scan", BASE, ROW_INDEX_V1, Reads::shortScan).overTls(),
          rows("full-scan", BASE, NONE, Reads::fullScan).overTls()));

  private interface EitherSetup {
    Job.Either prepare(Fixture fixture) throws IOException;
  }

  Section(String name, Workload... workloads) {
    this(name, List.of(workloads));
  }

  /** Many threads, counted in calls. */
  private static Workload calls(String name, Shape shape, DataBlockEncoding encoding, Setup setup) {
    return new Workload(name, "call", MAX_THREADS, BUFFERED, encoding, setup, shape, false, false);
  }

  /** One thread, counted in rows. */
  private static Workload rows(String name, Shape shape, DataBlockEncoding encoding, Setup setup) {
    return new Workload(name, "row", 1, BUFFERED, encoding, setup, shape, false, false);
  }

  private static Workload lone(String name, Sync sync, DataBlockEncoding encoding, Setup setup) {
    return new Workload(name, "call", 1, sync, encoding, setup);
  }

  private static Workload async(String name, Sync sync, DataBlockEncoding encoding, EitherSetup setup) {
    return new Workload(name, "call", MAX_THREADS, sync, encoding, setup::prepare, BASE, true, false);
  }

  private static Workload ycsb(Ycsb.Mix mix) {
    return calls(mix.title(), SMALL, ROW_INDEX_V1, fixture -> new Ycsb(fixture, mix));
  }
}
