package grampus.bench;

import grampus.harness.Rows;
import java.io.IOException;
import java.util.SplittableRandom;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.LongAdder;
import java.util.stream.IntStream;
import org.apache.hadoop.hbase.client.CheckAndMutate;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.util.Bytes;

/** The jobs that write one row a call. Each starts with a table of its own, in the memstore. */
final class Writes {
  private static final int PUTS_READ_BACK = 1_000;
  private static final int CHECKED_ROWS_PER_THREAD = 32;
  private static final byte[] QUALIFIER = Rows.qualifier(0);

  private Writes() {}

  /** Writes whole new rows, out of order, and reads an even sample back. */
  static Job put(Fixture fixture) throws IOException {
    fixture.makeEmpty();
    AtomicInteger puts = new AtomicInteger();
    return new Job() {
      @Override
      public int call(Table table, int thread, SplittableRandom random) throws IOException {
        table.put(Rows.put(row(puts.getAndIncrement()), Rows.COLUMNS));
        return 1;
      }

      @Override
      public void verify(Table table) throws IOException {
        for (int n = puts.get() - 1; n >= 0; n -= 1 + puts.get() / PUTS_READ_BACK) {
          Rows.verify(table.get(new Get(Rows.key(row(n)))), row(n));
        }
      }

      private int row(int n) {
        return Rows.scatter(n, Integer.MAX_VALUE);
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
          int stored = Rows.edition(Rows.cells(table.get(new Get(Rows.key(row))), row, 1)[0], row, 0);
          Rows.require(stored == editions[row], "row " + row + " is not at edition " + editions[row], stored);
        }
      }
    };
  }
}
