package grampus.bench;

import java.io.IOException;
import java.util.List;

/** A part of the benchmark that starts servers of its own, and has a table of its own in the report. */
record Group(String name, Method method) {
  interface Method {
    void measure(Contender contender, Options options, Figures figures) throws IOException, InterruptedException;
  }

  static final Group FLOORS = new Group("floors", Floors::measure);

  /** Starts come last, when the client is warm. */
  static final List<Group> ALL = List.of(
      FLOORS,
      new Group("peak", Peak::measure),
      new Group("tail", Tail::measure),
      new Group("cores", Cores::measure),
      new Group("compaction", Compaction::measure),
      new Group("bulk-load", BulkLoad::measure),
      new Group("amplification", Amplification::measure),
      new Group("schema", SchemaChanges::measure),
      new Group("spark", SparkScan::measure),
      new Group("process", Startup::measure));
}
