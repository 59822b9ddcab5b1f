package grampus.bench;

import grampus.bench.Figures.Better;
import grampus.bench.Figures.Label;
import grampus.bench.Workload.Sync;
import org.apache.hadoop.hbase.io.compress.Compression.Algorithm;

/**
 * What the kernel and the codec must do for one operation of a workload, priced by the group {@link Floors}.
 *
 * @param calls each is an exchange over the socket, which carries up to one row
 * @param rows the rest of what crosses the socket, in rows of the base table
 * @param blocks read from the page cache, and decompressed if the table is
 */
record Floor(boolean writes, double calls, double rows, double blocks) {
  /** As a cell block holds it. */
  private static final double ROW_BYTES = 1440;
  private static final double ROWS_PER_BLOCK = 46;
  private static final double MISS_SHARE = 0.9;

  static Floor of(Workload workload) {
    double moreRows = Reads.SHORT_SCAN_ROWS - 1;
    return switch (workload.name()) {
      case "put-32", "put-1", "async-put", "hot-counter", "append", "check-and-mutate", "row-mutations", "delete",
          "put-32-fsync", "put-1-fsync", "async-put-fsync", "hot-counter-fsync" -> new Floor(true, 1, 0, 0);
      case "batch" -> new Floor(true, 0.01, 0.75, 0);
      case "load", "load-zstd" -> new Floor(true, 0.001, 1, 0);
      case "load-1mb" -> new Floor(true, 0, 1e6 / ROW_BYTES, 0);
      case "get-32", "get-1", "async-get", "exists", "ycsb-a", "ycsb-b", "ycsb-c", "ycsb-d", "get-1-cell",
          "get-memstore", "get-8-files", "missing-row-8-files", "get-versions" -> read(1, 0);
      case "ycsb-f" -> read(1.5, 0);
      case "multi-get", "multi-get-1000-regions" -> read(0.01, 1);
      case "full-scan", "full-scan-markers" -> read(0, 1);
      case "full-scan-10b" -> read(0, 540 / ROW_BYTES);
      case "row-count" -> read(0, 44 / ROW_BYTES);
      case "filtered-scan", "regex-scan", "fuzzy-scan" -> read(0, 0.01);
      case "short-scan", "async-short-scan", "reversed-scan", "multi-range-scan", "ycsb-e", "short-scan-memstore",
          "short-scan-8-files" -> read(1, moreRows);
      case "prefix-scan", "wide-row-slice" -> read(1, 9);
      case "wide-row-get" -> read(1, 999);
      case "get-1kb" -> read(1, 9_000 / ROW_BYTES);
      case "get-1mb" -> read(1, 1e6 / ROW_BYTES);
      case "full-scan-uncached", "full-scan-uncached-zstd" -> new Floor(false, 0, 1, 1 / ROWS_PER_BLOCK);
      case "get-uncached", "get-uncached-zstd" -> new Floor(false, 1, 0, MISS_SHARE);
      case "short-scan-uncached", "short-scan-uncached-zstd" ->
          new Floor(false, 1, moreRows, MISS_SHARE * (1 + moreRows / ROWS_PER_BLOCK));
      default -> throw new IllegalArgumentException(workload.name() + " has no floor");
    };
  }

  private static Floor read(double calls, double rows) {
    return new Floor(false, calls, rows, 0);
  }

  /** Supposes that all calls in flight share their system calls, which a slow client does not allow. */
  double cpuMicros(Workload workload, Figures prices) {
    String kind = !writes ? "get" : workload.sync() == Sync.FSYNC ? "put, fdatasync" : "put, buffered";
    double blockMicros = price(prices, "pread and CRC32C of a 64 KiB block")
        + (workload.shape().codec() == Algorithm.ZSTD ? price(prices, "ZSTD decompression of a 64 KiB block") : 0);
    return calls * price(prices, kind + ", " + workload.threads() + " in flight")
        + rows * price(prices, "a row of a 2 MB reply") + blocks * blockMicros;
  }

  private static double price(Figures prices, String name) {
    return prices.median(new Label(name + Floors.UNIT, Better.LOWER));
  }
}
