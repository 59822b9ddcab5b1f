package grampus.compat;

import grampus.harness.Server;
import grampus.harness.Workers;
import java.io.IOException;
import org.junit.jupiter.api.function.Executable;

/** Workers that call a server until it is killed. Only then may their calls fail. */
final class Doomed implements AutoCloseable {
  final Fixture hbase;
  private final Workers workers = new Workers();
  private volatile boolean killed;

  Doomed(Server server) throws IOException {
    // A call that was retried into the next process could hide its own loss.
    hbase = Fixture.withoutRetries(server);
  }

  void repeat(Executable step) {
    workers.repeat(() -> {
      try {
        if (!killed) {
          step.execute();
        }
      } catch (IOException | InterruptedException e) {
        if (!killed) {
          throw e;
        }
      }
    });
  }

  void await(Workers.Condition condition) throws Exception {
    workers.await(condition);
  }

  void killWhen(Workers.Condition condition) throws Exception {
    await(condition);
    killed = true;
    hbase.server.kill();
  }

  @Override
  public void close() throws IOException {
    killed = true;
    try (hbase) {
      // Whatever its retries, the client polls for a procedure's result for minutes.
      workers.interrupt();
    }
  }
}
