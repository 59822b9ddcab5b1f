package grampus.bench;

import grampus.harness.Rows;
import java.io.IOException;
import java.util.Arrays;
import java.util.SplittableRandom;
import java.util.concurrent.atomic.AtomicIntegerArray;
import java.util.stream.IntStream;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Table;

/** The mix of YCSB's workload A: half reads of a row, half updates of one column, over rows of Zipfian popularity. */
final class YcsbA implements Job {
  private static final double ZIPF_EXPONENT = 0.99;

  /** By rank: the weight of that row and all more popular ones. */
  private final double[] cumulativeWeights;
  /** By row: a bit for each column that has an acknowledged update. */
  private final AtomicIntegerArray updated;

  YcsbA(Fixture fixture) throws IOException {
    fixture.makeLoadedForWriting();
    cumulativeWeights =
        IntStream.rangeClosed(1, fixture.rows()).mapToDouble(rank -> Math.pow(rank, -ZIPF_EXPONENT)).toArray();
    Arrays.parallelPrefix(cumulativeWeights, Double::sum);
    updated = new AtomicIntegerArray(fixture.rows());
  }

  @Override
  public int call(Table table, int thread, SplittableRandom random) throws IOException {
    int rows = cumulativeWeights.length;
    int found = Arrays.binarySearch(cumulativeWeights, random.nextDouble(cumulativeWeights[rows - 1]));
    int row = Rows.scatter(found < 0 ? -found - 1 : found, rows);
    if (random.nextBoolean()) {
      read(table, row);
    } else {
      update(table, row, random.nextInt(Rows.COLUMNS), random.nextInt(1, Integer.MAX_VALUE));
    }
    return 1;
  }

  /** Updates race, so any of them may be read, but never the loaded value once one has been acknowledged. */
  private void read(Table table, int row) throws IOException {
    int acknowledged = updated.get(row);
    Cell[] cells = Rows.cells(table.get(new Get(Rows.key(row))), row, Rows.COLUMNS);
    for (int column = 0; column < Rows.COLUMNS; column++) {
      boolean asLoaded = Rows.edition(cells[column], row, column) == 0;
      Rows.require(!asLoaded || (acknowledged & 1 << column) == 0, "a stale value", cells[column]);
    }
  }

  private void update(Table table, int row, int column, int edition) throws IOException {
    table.put(new Put(Rows.key(row)).addColumn(Rows.FAMILY, Rows.qualifier(column), Rows.value(row, column, edition)));
    updated.accumulateAndGet(row, 1 << column, (bits, bit) -> bits | bit);
  }
}
