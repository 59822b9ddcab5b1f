package grampus.differential;

import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.TreeMap;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.CellUtil;
import org.apache.hadoop.hbase.client.Append;
import org.apache.hadoop.hbase.client.CheckAndMutate;
import org.apache.hadoop.hbase.client.CheckAndMutateResult;
import org.apache.hadoop.hbase.client.Delete;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.Increment;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.ResultScanner;
import org.apache.hadoop.hbase.client.RetriesExhaustedException;
import org.apache.hadoop.hbase.client.RetriesExhaustedWithDetailsException;
import org.apache.hadoop.hbase.client.Row;
import org.apache.hadoop.hbase.client.RowMutations;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;

/**
 * Plays one history to one server, and spells each answer so that right answers are equal strings.
 *
 * <p>A time from the server's clock is spelled {@code now3} if the history's third write was given
 * it. Writes are kept apart in time, so that none shares its stamp with another by luck.
 */
final class Player {
  private static final String NOTHING = "nothing";
  private static final String ERROR = "error ";

  /** An increment may be stamped a millisecond ahead of the clock, to follow its old value. */
  private static final long GAP_MS = 2;

  private final Table table;
  private final Slot slot;
  private final Requests requests;
  private final TreeMap<Long, Integer> writesByStart = new TreeMap<>();
  private long nextWriteMs;

  Player(Table table, Slot slot) {
    this.table = table;
    this.slot = slot;
    this.requests = new Requests(slot);
  }

  static boolean writes(Term step) {
    return step.contains("put", "delete", "increment", "append");
  }

  static boolean isError(String answer) {
    return answer.startsWith(ERROR);
  }

  String play(Term step) throws InterruptedException {
    boolean writes = writes(step);
    if (writes) {
      for (long wait; (wait = nextWriteMs - System.currentTimeMillis()) > 0; ) {
        Thread.sleep(wait);
      }
      writesByStart.put(System.currentTimeMillis(), writesByStart.size() + 1);
    }
    try {
      return switch (step.word()) {
        case "scan" -> scan(requests.scan(step));
        case "batch" -> batch(requests.batch(step));
        default -> call(requests.action(step));
      };
    } catch (IOException e) {
      return spell(e);
    } finally {
      if (writes) {
        nextWriteMs = System.currentTimeMillis() + GAP_MS;
      }
    }
  }

  private String call(Row action) throws IOException {
    if (action instanceof Put put) {
      table.put(put);
    } else if (action instanceof Delete delete) {
      table.delete(delete);
    } else if (action instanceof Increment increment) {
      return spell(table.increment(increment));
    } else if (action instanceof Append append) {
      return spell(table.append(append));
    } else if (action instanceof RowMutations mutations) {
      return spell(table.mutateRow(mutations));
    } else if (action instanceof CheckAndMutate check) {
      return spell(table.checkAndMutate(check));
    } else {
      return spell(table.get((Get) action));
    }
    return Script.OK;
  }

  private String batch(List<Row> actions) throws IOException, InterruptedException {
    Object[] outcomes = new Object[actions.size()];
    String failure = "";
    try {
      table.batch(actions, outcomes);
    } catch (RetriesExhaustedWithDetailsException e) {
      failure = e.getNumExceptions() + " failed: ";
    }
    return failure + String.join(" ; ", Arrays.stream(outcomes).map(this::spell).toList());
  }

  /** Where partial results break is the server's choice, so the pieces of a row are joined. */
  private String scan(Scan scan) throws IOException {
    StringBuilder text = new StringBuilder();
    try (ResultScanner scanner = table.getScanner(scan)) {
      byte[] row = null;
      for (Result result; (result = scanner.next()) != null; row = result.getRow()) {
        if (scan.getAllowPartialResults() && Arrays.equals(row, result.getRow())) {
          text.append(cells(result));
        } else {
          text.append(text.isEmpty() ? "" : " | ").append(spell(result));
        }
      }
    }
    return text.isEmpty() ? NOTHING : text.toString();
  }

  private String spell(Object outcome) {
    if (outcome instanceof Throwable error) {
      Throwable cause =
          error instanceof RetriesExhaustedWithDetailsException batch
              ? batch.getCause(0)
              : error instanceof RetriesExhaustedException ? error.getCause() : null;
      return cause != null ? spell(cause) : ERROR + error.getClass().getSimpleName();
    }
    if (outcome instanceof CheckAndMutateResult check) {
      return (check.isSuccess() ? "passed, " : "failed, ") + spell(check.getResult());
    }
    if (!(outcome instanceof Result result)) {
      return "null";
    }
    StringJoiner text = new StringJoiner(" ").setEmptyValue(NOTHING);
    if (result.getExists() != null) {
      text.add(result.getExists().toString());
    }
    if (!result.isEmpty()) {
      text.add(slot.spell(result.getRow()) + cells(result));
    }
    return text.toString();
  }

  private String cells(Result result) {
    StringBuilder text = new StringBuilder();
    for (Cell cell : result.rawCells()) {
      text.append(' ').append(Notation.spell(CellUtil.cloneFamily(cell)));
      text.append(':').append(Notation.spell(CellUtil.cloneQualifier(cell)));
      text.append('@').append(time(cell.getTimestamp()));
      text.append(cell.getType() == Cell.Type.Put ? "=" : "/" + cell.getType());
      text.append(Notation.spell(CellUtil.cloneValue(cell)));
    }
    return text.toString();
  }

  private String time(long timestamp) {
    Map.Entry<Long, Integer> write = writesByStart.floorEntry(timestamp);
    return Notation.isStamped(timestamp) && write != null
        ? "now" + write.getValue()
        : Notation.spell(timestamp);
  }
}
