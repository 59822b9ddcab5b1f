package grampus.soak;

import grampus.harness.Rows;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.ResultScanner;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.util.Bytes;

/**
 * Chains of rows with random keys, in the manner of HBase's {@code IntegrationTestBigLinkedList}. Each row names one
 * that was acknowledged before it was sent, so a lost write leaves a hole.
 */
final class LinkedLists {
  private static final int WIDTH = 100;
  private static final byte[] PREVIOUS = Rows.qualifier(0);
  private static final byte[] FILLER = Rows.qualifier(1);

  private final AtomicLong acknowledged = new AtomicLong();
  private long[] heads = new long[WIDTH];

  /** Adds a row to each chain. For one thread, whose client retries until it succeeds. */
  void grow(Table table) throws IOException, InterruptedException {
    long[] next = ThreadLocalRandom.current().longs(WIDTH).toArray();
    List<Put> puts = new ArrayList<>();
    for (int chain = 0; chain < WIDTH; chain++) {
      puts.add(new Put(Bytes.toBytes("%016x".formatted(next[chain])))
          .addColumn(Rows.FAMILY, PREVIOUS, Bytes.toBytes(heads[chain]))
          .addColumn(Rows.FAMILY, FILLER, Rows.value(chain, 0, 0)));
    }
    table.put(puts);
    heads = next;
    acknowledged.addAndGet(WIDTH);
    Thread.sleep(20);
  }

  /** Returns how many rows there are. */
  long verify(Table table) throws IOException {
    Set<Long> rows = new HashSet<>();
    Set<Long> named = new HashSet<>();
    try (ResultScanner scanner = table.getScanner(new Scan().addColumn(Rows.FAMILY, PREVIOUS))) {
      for (Result row : scanner) {
        Rows.require(rows.add(Long.parseUnsignedLong(Bytes.toString(row.getRow()), 16)), "a row twice", row);
        named.add(Bytes.toLong(row.value()));
      }
    }
    named.remove(0L);
    for (long head : heads) {
      named.add(head);
    }
    Rows.require(rows.equals(named), "rows are named and missing, or there and not named", rows.size() - named.size());
    Rows.require(rows.size() == acknowledged.get(), acknowledged + " rows were acknowledged", rows.size());
    return rows.size();
  }
}
