package grampus.harness;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;

/** A fixed number of threads that work through lists. */
public final class Threads implements AutoCloseable {
  public interface Task<T> {
    void run(T item) throws IOException, InterruptedException;
  }

  private final ExecutorService pool;

  public Threads(int count) {
    pool = Executors.newFixedThreadPool(count);
  }

  /** Waits for every item, and then throws the first failure. */
  public <T> void forEach(List<T> items, Task<T> task) throws IOException {
    List<Callable<T>> calls = new ArrayList<>();
    for (T item : items) {
      calls.add(() -> {
        task.run(item);
        return item;
      });
    }
    try {
      for (Future<T> call : pool.invokeAll(calls)) {
        call.get();
      }
    } catch (ExecutionException | InterruptedException e) {
      throw new IOException(e);
    }
  }

  @Override
  public void close() {
    pool.shutdown();
  }
}
