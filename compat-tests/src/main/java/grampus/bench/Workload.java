package grampus.bench;

import java.io.IOException;
import org.apache.hadoop.hbase.io.encoding.DataBlockEncoding;

/**
 * One line of the report.
 *
 * @param operation what throughput and CPU are counted in: a call, or a row written, returned or examined
 * @param threads or, with the async client, calls in flight
 * @param hbaseEncoding the one that suits HBase: its row index speeds up seeks, and slows loads and long scans
 */
record Workload(String name, String operation, int threads, Sync sync, DataBlockEncoding hbaseEncoding, Setup setup,
    Shape shape, boolean isAsync, boolean isOverTls) {
  /** When a write is acknowledged: once the kernel has it, or once the disk has. */
  enum Sync {
    BUFFERED, FSYNC
  }

  interface Setup {
    /** Brings the table to the workload's starting state. Not timed. */
    Job prepare(Fixture fixture) throws IOException;
  }

  static final int MAX_THREADS = 32;

  /** On the base table, through the blocking client. */
  Workload(String name, String operation, int threads, Sync sync, DataBlockEncoding hbaseEncoding, Setup setup) {
    this(name, operation, threads, sync, hbaseEncoding, setup, Shape.BASE, false, false);
  }

  Workload overTls() {
    return new Workload(name + "-tls", operation, threads, sync, hbaseEncoding, setup, shape, isAsync, true);
  }
}
