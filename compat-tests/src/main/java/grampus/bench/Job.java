package grampus.bench;

import java.io.IOException;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import org.apache.hadoop.hbase.client.Table;

/** A workload's calls, and what it remembers to verify them. Many threads share one job. */
interface Job {
  /** A job that can run on either client. A caller has one call in flight, and stands for a thread. */
  interface Either extends Job {
    CompletableFuture<Integer> start(Client client, int caller, SplittableRandom random) throws IOException;

    @Override
    default int call(Table table, int thread, SplittableRandom random) throws IOException {
      return start(new Client.Blocking(table), thread, random).join();
    }
  }

  /** Makes one timed call, verifies its answer and returns how many operations it stands for. */
  int call(Table table, int thread, SplittableRandom random) throws IOException;

  /** Whether to stop calling. A job of a fixed size ignores the time. */
  default boolean isOver(boolean timeIsUp) {
    return timeIsUp;
  }

  /** Verifies what the calls so far left in the table. Not timed. */
  default void verify(Table table) throws IOException {}
}
