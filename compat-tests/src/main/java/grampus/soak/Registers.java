package grampus.soak;

import grampus.harness.Checkout;
import grampus.harness.Child;
import grampus.harness.Rows;
import java.io.IOException;
import java.io.PrintWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.IntStream;
import org.apache.hadoop.hbase.client.CheckAndMutate;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.util.Bytes;

/** Gets, increments and check-and-mutates of a few counters, recorded for Porcupine. A failed call is unknown. */
final class Registers {
  private static final byte[] COLUMN = Rows.qualifier(0);
  /** The checker's time grows with the calls on a row, and far faster with the unknown ones. */
  private static final int CALLS_PER_ROW = 1000;
  private static final int UNKNOWN_PER_ROW = 6;

  private final Path file = Checkout.newFolder("history").resolve("calls");
  private final PrintWriter history = new PrintWriter(Files.newBufferedWriter(file));
  private final Slot[] slots = IntStream.range(0, 12).mapToObj(slot -> new Slot()).toArray(Slot[]::new);

  Registers() throws IOException {}

  /** The table's client must not retry. */
  void callOnce(Table table) throws InterruptedException {
    ThreadLocalRandom random = ThreadLocalRandom.current();
    Slot slot = slots[random.nextInt(slots.length)];
    Slot.Turn turn = slot.next();
    String write = turn.seen == 0 || random.nextBoolean() ? "add" : "swap";
    String kind = turn.mayWrite && random.nextBoolean() ? write : "get";
    long argument = kind.equals("add") ? random.nextLong(1, 1 << 20) : turn.seen;
    long value = random.nextLong(1, 1L << 40);
    long start = System.nanoTime();
    try {
      long result = call(table, Bytes.toBytes(turn.row), kind, argument, value);
      history.printf("%s %s %d %d %d %d %d%n", turn.row, kind, argument, value, result, start, System.nanoTime());
      slot.answered(turn, kind.equals("swap") ? result * value : result);
    } catch (IOException | RuntimeException unknown) {
      if (!kind.equals("get")) {
        history.printf("%s %s %d %d 0 %d -1%n", turn.row, kind, argument, value, start);
        slot.failed(turn);
      }
    }
    Thread.sleep(5);
  }

  /** Returns what the checker says, or throws it. A history that fails is kept. */
  String check() throws IOException {
    history.close();
    String verdict = Child.run(new ProcessBuilder("go", "run", ".", file.toString())
        .directory(Checkout.path("compat-tests/linearizability").toFile()));
    Checkout.deleteFolder(file.getParent());
    return verdict.strip();
  }

  private static long call(Table table, byte[] row, String kind, long argument, long value) throws IOException {
    if (kind.equals("add")) {
      return table.incrementColumnValue(row, Rows.FAMILY, COLUMN, argument);
    } else if (kind.equals("get")) {
      byte[] found = table.get(new Get(row)).getValue(Rows.FAMILY, COLUMN);
      return found == null ? 0 : Bytes.toLong(found);
    }
    CheckAndMutate swap = CheckAndMutate.newBuilder(row).ifEquals(Rows.FAMILY, COLUMN, Bytes.toBytes(argument))
        .build(new Put(row).addColumn(Rows.FAMILY, COLUMN, Bytes.toBytes(value)));
    return table.checkAndMutate(swap).isSuccess() ? 1 : 0;
  }

  /** One row after another. A row is left only after an answer, so that it is read across each fault. */
  private static final class Slot {
    record Turn(String row, boolean mayWrite, long seen) {}

    private String row = newRow();
    private int calls;
    private int unknown;
    private long seen;

    synchronized Turn next() {
      return new Turn(row, unknown < UNKNOWN_PER_ROW, seen);
    }

    synchronized void failed(Turn turn) {
      unknown += turn.row.equals(row) ? 1 : 0;
    }

    synchronized void answered(Turn turn, long value) {
      if (turn.row.equals(row)) {
        seen = value == 0 ? seen : value;
        calls += turn.mayWrite ? 1 : CALLS_PER_ROW / 20;
      }
      if (calls >= CALLS_PER_ROW) {
        row = newRow();
        calls = 0;
        unknown = 0;
        seen = 0;
      }
    }

    private static String newRow() {
      return "%016x".formatted(ThreadLocalRandom.current().nextLong());
    }
  }
}
