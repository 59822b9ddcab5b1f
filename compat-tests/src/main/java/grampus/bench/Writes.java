package grampus.bench;

import grampus.harness.Layout;
import grampus.harness.Rows;
import java.io.IOException;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.IntUnaryOperator;
import java.util.function.ObjIntConsumer;
import java.util.stream.IntStream;
import org.apache.hadoop.hbase.CellUtil;
import org.apache.hadoop.hbase.client.Append;
import org.apache.hadoop.hbase.client.CheckAndMutate;
import org.apache.hadoop.hbase.client.Delete;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.Row;
import org.apache.hadoop.hbase.client.RowMutations;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.util.Bytes;

/** The jobs that write. Each starts with a table of its own. */
final class Writes {
  private static final int ROWS_READ_BACK = 1_000;
  private static final int CHECKED_ROWS_PER_THREAD = 32;
  private static final int PUTS_PER_BATCH = 50;
  private static final int APPENDS_PER_CELL = 10;
  private static final byte[] QUALIFIER = Rows.qualifier(0);

  private Writes() {}

  /** Writes whole new rows, out of order. */
  static Job.Either put(Fixture fixture) throws IOException {
    fixture.makeEmpty();
    Layout layout = fixture.shape().layout();
    AtomicInteger puts = new AtomicInteger();
    return new Job.Either() {
      @Override
      public CompletableFuture<Integer> start(Client client, int caller, SplittableRandom random) throws IOException {
        return client.put(layout.put(newRow(puts.getAndIncrement()))).thenApply(done -> 1);
      }

      @Override
      public void verify(Table table) throws IOException {
        readBack(table, puts.get(), Writes::newRow, (result, n) -> layout.verify(result, newRow(n)));
      }
    };
  }

  /** Puts new rows. Of those that the batch before put, it reads the even ones and deletes the odd. One thread. */
  static Job batch(Fixture fixture) throws IOException {
    fixture.makeEmpty();
    try (Table table = fixture.table()) {
      table.put(Rows.puts(IntStream.range(0, PUTS_PER_BATCH).map(Writes::newRow)));
    }
    return new Job() {
      private int settled;

      @Override
      public int call(Table table, int thread, SplittableRandom random) throws IOException {
        List<Row> actions = new ArrayList<>();
        for (int n = settled; n < settled + PUTS_PER_BATCH; n++) {
          actions.add(n % 2 == 0 ? new Get(Rows.key(newRow(n))) : new Delete(Rows.key(newRow(n))));
        }
        actions.addAll(Rows.puts(IntStream.range(0, PUTS_PER_BATCH).map(i -> newRow(settled + PUTS_PER_BATCH + i))));
        Object[] results = new Object[actions.size()];
        try {
          table.batch(actions, results);
        } catch (InterruptedException e) {
          throw new IOException(e);
        }
        for (int i = 0; i < PUTS_PER_BATCH; i++) {
          verifySettled((Result) results[i], settled++);
        }
        return actions.size();
      }

      @Override
      public void verify(Table table) throws IOException {
        readBack(table, settled, Writes::newRow, this::verifySettled);
      }

      private void verifySettled(Result result, int n) {
        if (n % 2 == 0) {
          Rows.verify(result, newRow(n));
        } else {
          Rows.require(result.isEmpty(), "a deleted row", result);
        }
      }
    };
  }

  /** Deletes the even rows of a loaded table, out of order, and then again. */
  static Job delete(Fixture fixture) throws IOException {
    fixture.makeLoadedForWriting();
    int evenRows = fixture.rows() / 2;
    IntUnaryOperator order = n -> 2 * Rows.scatter(n, evenRows);
    AtomicInteger deletes = new AtomicInteger();
    return new Job() {
      @Override
      public int call(Table table, int thread, SplittableRandom random) throws IOException {
        table.delete(new Delete(Rows.key(order.applyAsInt(deletes.getAndIncrement()))));
        return 1;
      }

      @Override
      public void verify(Table table) throws IOException {
        BitSet left = new BitSet();
        left.set(0, fixture.rows());
        IntStream.range(0, deletes.get()).map(order).forEach(left::clear);
        Rows.scan(table, new Scan(), left.stream(), fixture.shape().layout()::verify);
      }
    };
  }

  /** A thread builds a value from ten pieces, and goes on to a new row. */
  static Job append(Fixture fixture) throws IOException {
    fixture.makeEmpty();
    int pieceBytes = Rows.LAYOUT.valueBytes() / APPENDS_PER_CELL;
    return new Stepwise(APPENDS_PER_CELL) {
      @Override
      void step(Table table, int row, int step) throws IOException {
        byte[] piece = Bytes.copy(Rows.value(row, 0, 0), step * pieceBytes, pieceBytes);
        verifyAfter(table.append(new Append(Rows.key(row)).addColumn(Rows.FAMILY, QUALIFIER, piece)), row, step);
      }

      @Override
      void verifyAfter(Result result, int row, int step) {
        byte[] value = CellUtil.cloneValue(Rows.cells(result, row, 1)[0]);
        Rows.require(Bytes.equals(value, Bytes.head(Rows.value(row, 0, 0), (step + 1) * pieceBytes)),
            "not the pieces appended", result);
      }
    };
  }

  /** A thread moves a row's one cell on by a column, with a put and a delete, and in the end goes on to a new row. */
  static Job rowMutations(Fixture fixture) throws IOException {
    fixture.makeEmpty();
    return new Stepwise(Rows.COLUMNS) {
      @Override
      void step(Table table, int row, int step) throws IOException {
        byte[] key = Rows.key(row);
        table.mutateRow(RowMutations.of(List.of(
            new Put(key).addColumn(Rows.FAMILY, Rows.qualifier(step + 1), Rows.value(row, step + 1, 0)),
            new Delete(key).addColumns(Rows.FAMILY, Rows.qualifier(step)))));
      }

      @Override
      void verifyAfter(Result result, int row, int step) {
        Rows.LAYOUT.verify(result, row, step + 1, 1);
      }
    };
  }

  /** Every thread adds 1 to the same cell. */
  static Job hotCounter(Fixture fixture) throws IOException {
    fixture.makeEmpty();
    LongAdder calls = new LongAdder();
    LongAdder answers = new LongAdder();
    return new Job() {
      @Override
      public int call(Table table, int thread, SplittableRandom random) throws IOException {
        answers.add(table.incrementColumnValue(Rows.key(0), Rows.FAMILY, QUALIFIER, 1));
        calls.increment();
        return 1;
      }

      @Override
      public void verify(Table table) throws IOException {
        long count = calls.sum();
        long stored = Bytes.toLong(table.get(new Get(Rows.key(0))).value());
        Rows.require(stored == count, "the total of " + count + " increments", stored);
        Rows.require(answers.sum() == count * (count + 1) / 2, "the sum of the answers 1 to " + count, answers);
      }
    };
  }

  /** Swaps a cell for its next edition. A thread owns its rows, so it knows that one check in ten must fail. */
  static Job checkAndMutate(Fixture fixture) throws IOException {
    fixture.makeEmpty();
    int[] editions = new int[Workload.MAX_THREADS * CHECKED_ROWS_PER_THREAD];
    try (Table table = fixture.table()) {
      table.put(IntStream.range(0, editions.length).mapToObj(row -> Rows.put(row, 1)).toList());
    }
    return new Job() {
      @Override
      public int call(Table table, int thread, SplittableRandom random) throws IOException {
        int row = thread * CHECKED_ROWS_PER_THREAD + random.nextInt(CHECKED_ROWS_PER_THREAD);
        boolean current = random.nextInt(10) != 0;
        Put next = new Put(Rows.key(row)).addColumn(Rows.FAMILY, QUALIFIER, Rows.value(row, 0, editions[row] + 1));
        CheckAndMutate swap = CheckAndMutate.newBuilder(next.getRow())
            .ifEquals(Rows.FAMILY, QUALIFIER, Rows.value(row, 0, current ? editions[row] : editions[row] - 1))
            .build(next);
        Rows.require(table.checkAndMutate(swap).isSuccess() == current, "the opposite outcome", next);
        if (current) {
          editions[row]++;
        }
        return 1;
      }

      @Override
      public void verify(Table table) throws IOException {
        for (int row = 0; row < editions.length; row++) {
          int stored = Rows.LAYOUT.edition(Rows.cells(table.get(new Get(Rows.key(row))), row, 1)[0], row, 0);
          Rows.require(stored == editions[row], "row " + row + " is not at edition " + editions[row], stored);
        }
      }
    };
  }

  /** Each thread takes a row of its own through a number of steps, one a call, and then the next row. */
  private abstract static class Stepwise implements Job {
    private final int steps;
    private final int[] calls = new int[Workload.MAX_THREADS];

    Stepwise(int steps) {
      this.steps = steps;
    }

    abstract void step(Table table, int row, int step) throws IOException;

    abstract void verifyAfter(Result result, int row, int step);

    @Override
    public int call(Table table, int thread, SplittableRandom random) throws IOException {
      int call = calls[thread]++;
      step(table, row(thread, call / steps), call % steps);
      return 1;
    }

    @Override
    public void verify(Table table) throws IOException {
      for (int i = 0; i < calls.length; i++) {
        int thread = i;
        readBack(table, (calls[thread] + steps - 1) / steps, n -> row(thread, n),
            (result, n) -> verifyAfter(result, row(thread, n), Math.min(steps, calls[thread] - n * steps) - 1));
      }
    }

    private int row(int thread, int n) {
      return newRow(n * calls.length + thread);
    }
  }

  private static int newRow(int n) {
    return Rows.scatter(n, Integer.MAX_VALUE);
  }

  /** Verifies an even sample of the rows written, and the last. The step is odd, to meet both odd and even ones. */
  private static void readBack(Table table, int count, IntUnaryOperator row, ObjIntConsumer<Result> verify)
      throws IOException {
    int[] sample = IntStream.iterate(count - 1, n -> n >= 0, n -> n - (count / ROWS_READ_BACK | 1)).toArray();
    Result[] results = table.get(IntStream.of(sample).mapToObj(n -> new Get(Rows.key(row.applyAsInt(n)))).toList());
    for (int i = 0; i < sample.length; i++) {
      verify.accept(results[i], sample[i]);
    }
  }
}
