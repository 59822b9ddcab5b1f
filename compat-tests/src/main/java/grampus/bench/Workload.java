package grampus.bench;

import static grampus.bench.Workload.Sync.BUFFERED;
import static grampus.bench.Workload.Sync.FSYNC;
import static org.apache.hadoop.hbase.io.encoding.DataBlockEncoding.NONE;
import static org.apache.hadoop.hbase.io.encoding.DataBlockEncoding.ROW_INDEX_V1;

import java.io.IOException;
import java.util.List;
import org.apache.hadoop.hbase.io.encoding.DataBlockEncoding;

/**
 * One line of the report.
 *
 * @param operation what throughput and CPU are counted in: a call, or a row written, returned or examined
 * @param hbaseEncoding the one that suits HBase: its row index speeds up seeks, and slows loads and long scans
 */
record Workload(String name, String operation, int threads, Sync sync, DataBlockEncoding hbaseEncoding, Setup setup) {
  /** When a write is acknowledged: once the kernel has it, or once the disk has. */
  enum Sync {
    BUFFERED, FSYNC
  }

  interface Setup {
    /** Brings the table to the workload's starting state. Not timed. */
    Job prepare(Fixture fixture) throws IOException;
  }

  /** Workloads that read the same table are neighbours, so that it is loaded once. */
  static final List<Workload> ALL = List.of(
      new Workload("load", "row", 1, BUFFERED, NONE, Load::prepare),
      new Workload("full-scan", "row", 1, BUFFERED, NONE, Reads::fullScan),
      new Workload("filtered-scan", "row", 1, BUFFERED, NONE, Reads::filteredScan),
      new Workload("row-count", "row", 1, BUFFERED, NONE, Reads::rowCount),
      new Workload("get-32", "call", 32, BUFFERED, ROW_INDEX_V1, Reads::get),
      new Workload("get-1", "call", 1, BUFFERED, ROW_INDEX_V1, Reads::get),
      new Workload("multi-get", "row", 1, BUFFERED, ROW_INDEX_V1, Reads::multiGet),
      new Workload("short-scan", "call", 32, BUFFERED, ROW_INDEX_V1, fixture -> Reads.shortScan(fixture, false)),
      new Workload("reversed-scan", "call", 32, BUFFERED, ROW_INDEX_V1, fixture -> Reads.shortScan(fixture, true)),
      new Workload("ycsb-a", "call", 32, BUFFERED, ROW_INDEX_V1, YcsbA::new),
      new Workload("wide-row-slice", "call", 32, BUFFERED, NONE, Reads::wideRowSlice),
      new Workload("hot-counter", "call", 32, BUFFERED, NONE, Writes::hotCounter),
      new Workload("check-and-mutate", "call", 32, BUFFERED, NONE, Writes::checkAndMutate),
      new Workload("put-32", "call", 32, BUFFERED, NONE, Writes::put),
      new Workload("put-1", "call", 1, BUFFERED, NONE, Writes::put),
      new Workload("put-32-fsync", "call", 32, FSYNC, NONE, Writes::put),
      new Workload("put-1-fsync", "call", 1, FSYNC, NONE, Writes::put));

  static final int MAX_THREADS = ALL.stream().mapToInt(Workload::threads).max().orElseThrow();
}
