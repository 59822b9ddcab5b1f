package grampus.differential;

import static grampus.differential.Notation.bytes;
import static grampus.differential.Notation.timestamp;

import grampus.differential.Notation.CellSpec;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.hbase.CompareOperator;
import org.apache.hadoop.hbase.HConstants;
import org.apache.hadoop.hbase.KeyValue;
import org.apache.hadoop.hbase.client.Append;
import org.apache.hadoop.hbase.client.CheckAndMutate;
import org.apache.hadoop.hbase.client.Delete;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.Increment;
import org.apache.hadoop.hbase.client.Mutation;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Query;
import org.apache.hadoop.hbase.client.Row;
import org.apache.hadoop.hbase.client.RowMutations;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.io.TimeRange;

/** Turns the steps of a script into the client's requests. */
record Requests(Slot slot) {
  /** Any step that can be part of a batch. Its first argument is the row. */
  Row action(Term step) throws IOException {
    return switch (step.word()) {
      case "get" -> get(step);
      case "exists" -> get(step).setCheckExistenceOnly(true);
      case "mutate" -> rowMutations(step);
      case "check" -> check(step);
      default -> mutation(step);
    };
  }

  List<Row> batch(Term step) throws IOException {
    List<Row> actions = new ArrayList<>();
    for (Term action : step.args()) {
      actions.add(action(action));
    }
    return actions;
  }

  /** Throws if the step means nothing, or if the client would refuse to send it. */
  void validate(Term step) throws IOException {
    switch (step.word()) {
      case "scan" -> scan(step);
      case "batch" -> batch(step);
      default -> action(step);
    }
  }

  private Mutation mutation(Term step) throws IOException {
    byte[] row = row(step);
    long time = step.find("at").map(at -> timestamp(at.text(0))).orElse(Long.MAX_VALUE);
    Mutation mutation =
        switch (step.word()) {
          case "put" -> new Put(row, time);
          case "delete" -> new Delete(row, time);
          case "increment" -> new Increment(row);
          case "append" -> new Append(row);
          default -> throw step.unknown();
        };
    for (Term arg : step.without("at").from(1)) {
      if (arg.is("ttl")) {
        mutation.setTTL(Long.parseLong(arg.text(0)));
      } else if (mutation instanceof Put put) {
        put.add(cell(row, arg, time));
      } else if (mutation instanceof Delete delete) {
        mark(delete, arg);
      } else if (mutation instanceof Increment increment) {
        switch (arg.word()) {
          case "time" -> increment.setTimeRange(timestamp(arg.text(0)), timestamp(arg.text(1)));
          case "quiet" -> increment.setReturnResults(false);
          default -> increment.add(cell(row, arg, time));
        }
      } else if (mutation instanceof Append append) {
        switch (arg.word()) {
          case "time" -> append.setTimeRange(timestamp(arg.text(0)), timestamp(arg.text(1)));
          case "quiet" -> append.setReturnResults(false);
          default -> append.add(cell(row, arg, time));
        }
      }
    }
    if (mutation.isEmpty() && !step.is("delete")) {
      throw step.unknown();
    }
    return mutation;
  }

  private byte[] row(Term step) {
    // A cell or an option in the row's place would be taken for a row with a strange name.
    if (!step.arg(0).args().isEmpty() || step.text(0).contains(":")) {
      throw step.unknown();
    }
    return slot.row(step.text(0));
  }

  private static KeyValue cell(byte[] row, Term term, long time) {
    CellSpec cell = CellSpec.parse(term);
    return new KeyValue(
        row, cell.familyBytes(), cell.qualifierBytes(), cell.timestampOr(time), cell.valueBytes());
  }

  private static void mark(Delete delete, Term marker) {
    CellSpec cell = CellSpec.parse(marker.arg(0));
    long time = cell.timestampOr(delete.getTimestamp());
    switch (marker.word()) {
      case "family" -> delete.addFamily(cell.familyBytes(), time);
      case "family-version" -> delete.addFamilyVersion(cell.familyBytes(), time);
      case "column" -> delete.addColumns(cell.familyBytes(), cell.qualifierBytes(), time);
      case "version" -> delete.addColumn(cell.familyBytes(), cell.qualifierBytes(), time);
      default -> throw marker.unknown();
    }
  }

  private RowMutations rowMutations(Term step) throws IOException {
    RowMutations mutations = new RowMutations(row(step));
    for (Term part : step.from(1)) {
      mutations.add(mutation(part));
    }
    if (mutations.getMutations().isEmpty()) {
      throw step.unknown();
    }
    return mutations;
  }

  /** {@code check ROW CONDITION ACTION [time(MIN MAX)]}. */
  private CheckAndMutate check(Term step) throws IOException {
    CheckAndMutate.Builder check = CheckAndMutate.newBuilder(row(step));
    Term condition = step.arg(1);
    if (condition.is("filter")) {
      check.ifMatches(new Filters(slot).filter(condition.arg(0)));
    } else {
      CellSpec cell = CellSpec.parse(condition.arg(0));
      switch (condition.word()) {
        case "absent" -> check.ifNotExists(cell.familyBytes(), cell.qualifierBytes());
        case "if" ->
            check.ifMatches(
                cell.familyBytes(),
                cell.qualifierBytes(),
                CompareOperator.valueOf(condition.text(1)),
                bytes(condition.text(2)));
        default -> throw condition.unknown();
      }
    }
    for (Term time : step.all("time")) {
      check.timeRange(TimeRange.between(timestamp(time.text(0)), timestamp(time.text(1))));
    }
    Row action = action(step.arg(2));
    return switch (step.text(2)) {
      case "put" -> check.build((Put) action);
      case "delete" -> check.build((Delete) action);
      case "increment" -> check.build((Increment) action);
      case "append" -> check.build((Append) action);
      case "mutate" -> check.build((RowMutations) action);
      default -> throw step.arg(2).unknown();
    };
  }

  private Get get(Term step) throws IOException {
    Get get = new Get(row(step));
    for (Term arg : step.from(1)) {
      switch (arg.word()) {
        case "families" -> arg.args().forEach(family -> get.addFamily(bytes(family.word())));
        case "columns" ->
            arg.args().stream()
                .map(CellSpec::parse)
                .forEach(column -> get.addColumn(column.familyBytes(), column.qualifierBytes()));
        case "versions" -> get.readVersions(arg.number(0));
        case "time" -> get.setTimeRange(timestamp(arg.text(0)), timestamp(arg.text(1)));
        case "family-limit" -> get.setMaxResultsPerColumnFamily(arg.number(0));
        case "family-offset" -> get.setRowOffsetPerColumnFamily(arg.number(0));
        default -> setOption(get, arg);
      }
    }
    return get;
  }

  Scan scan(Term step) throws IOException {
    boolean reversed = step.has("reversed");
    Scan scan = new Scan();
    byte[] start = reversed ? slot.high() : slot.low();
    scan.withStartRow(start, !reversed || start == HConstants.EMPTY_END_ROW);
    scan.withStopRow(reversed ? slot.low() : slot.high());
    // Set before the filter, so that it is the server that judges whether the two go together.
    scan.setBatch(step.number("batch", -1));
    for (Term arg : step.without("batch").args()) {
      switch (arg.word()) {
        case "from", "after" -> scan.withStartRow(slot.row(arg.text(0)), arg.is("from"));
        case "through", "until" -> scan.withStopRow(slot.row(arg.text(0)), arg.is("through"));
        case "reversed" -> scan.setReversed(true);
        case "raw" -> scan.setRaw(true);
        case "families" -> arg.args().forEach(family -> scan.addFamily(bytes(family.word())));
        case "columns" ->
            arg.args().stream()
                .map(CellSpec::parse)
                .forEach(column -> scan.addColumn(column.familyBytes(), column.qualifierBytes()));
        case "versions" -> scan.readVersions(arg.number(0));
        case "time" -> scan.setTimeRange(timestamp(arg.text(0)), timestamp(arg.text(1)));
        case "family-limit" -> scan.setMaxResultsPerColumnFamily(arg.number(0));
        case "family-offset" -> scan.setRowOffsetPerColumnFamily(arg.number(0));
        case "limit" -> scan.setLimit(arg.number(0));
        case "caching" -> scan.setCaching(arg.number(0));
        case "result-size" -> scan.setMaxResultSize(arg.number(0));
        case "partial" -> scan.setAllowPartialResults(true);
        default -> setOption(scan, arg);
      }
    }
    return scan;
  }

  private void setOption(Query query, Term arg) {
    switch (arg.word()) {
      case "filter" -> query.setFilter(new Filters(slot).filter(arg.arg(0)));
      case "on-demand" -> query.setLoadColumnFamiliesOnDemand(true);
      case "family-time" ->
          query.setColumnFamilyTimeRange(
              bytes(arg.text(0)), timestamp(arg.text(1)), timestamp(arg.text(2)));
      default -> throw arg.unknown();
    }
  }
}
