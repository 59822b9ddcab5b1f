package grampus.harness;

import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.hbase.thirdparty.com.google.common.util.concurrent.Uninterruptibles;

/** Threads that each repeat a step until closed. The first failure stops them all and reaches the caller. */
public final class Workers implements AutoCloseable {
  public interface Step {
    void execute() throws Throwable;
  }

  public interface Condition {
    boolean holds() throws IOException, InterruptedException;
  }

  private final List<Thread> threads = new ArrayList<>();
  private final AtomicReference<Throwable> failure = new AtomicReference<>();
  private volatile boolean closing;

  public void repeat(Step step) {
    Thread thread = new Thread(() -> {
      try {
        while (!closing && failure.get() == null) {
          step.execute();
        }
      } catch (Throwable e) {
        failure.compareAndSet(null, e);
      }
    });
    threads.add(thread);
    thread.start();
  }

  /** Waits until the workers bring something about, or are closed. */
  public void await(Condition condition) throws IOException, InterruptedException {
    while (!closing && !condition.holds()) {
      rethrow();
      Thread.sleep(1);
    }
  }

  /** Closes without letting steps finish. The client swallows some interrupts, so they are repeated. */
  public void interrupt() {
    closing = true;
    for (Thread thread : threads) {
      while (thread.isAlive()) {
        thread.interrupt();
        Uninterruptibles.joinUninterruptibly(thread, Duration.ofMillis(10));
      }
    }
    rethrow();
  }

  /** Lets each worker finish its step. */
  @Override
  public void close() {
    closing = true;
    threads.forEach(Uninterruptibles::joinUninterruptibly);
    rethrow();
  }

  private void rethrow() {
    if (failure.get() != null) {
      throw new AssertionError("a worker failed: " + failure.get(), failure.get());
    }
  }
}
