package grampus.compat;

import static org.apache.hadoop.hbase.util.Bytes.toBytes;

import grampus.compat.Schemas.Image;
import grampus.harness.Regions;
import java.io.IOException;
import java.util.Collections;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;

/** Random operations on a few tables and snapshots, one at a time. Each is a single change on the server. */
final class SchemaStream {
  private static final List<String> TABLES = List.of("a", "b", "c");
  private static final List<String> FAMILIES = List.of("f", "g", "h");
  private static final List<String> ROWS = List.of("1", "2", "3", "4", "5", "6", "7", "8");

  enum Operation {
    CREATE, ALTER, DISABLE, ENABLE, DROP, TRUNCATE, SNAPSHOT, CLONE, RESTORE, DELETE_SNAPSHOT, SPLIT, MERGE,
    PUT, COMPACT
  }

  private interface Call {
    void make(Admin admin) throws IOException;
  }

  /** Rows must gather between the operations that lose them. */
  private static final List<Operation> CHOICES =
      Stream.concat(Stream.of(Operation.values()), Collections.nCopies(5, Operation.PUT).stream()).toList();

  private final Random random;
  final Set<Operation> done = Collections.synchronizedSet(EnumSet.noneOf(Operation.class));
  /** What has been acknowledged, and what the operation in flight makes of it. */
  volatile Schemas before = new Schemas();
  volatile Schemas after = before;
  volatile String inFlight = "nothing";
  private int serial;

  SchemaStream(long seed) {
    random = new Random(seed);
  }

  /** Goes on from the state that a restart has shown. */
  void resume(Schemas found) {
    before = found;
    after = found;
  }

  /** Makes an operation, unless the one that it picks does not apply. */
  void step(Admin admin) throws IOException {
    Operation operation = pick(CHOICES);
    String table = pick(TABLES);
    Schemas next = before.copy();
    Call call = plan(operation, table, next);
    if (call != null) {
      inFlight = operation + " of " + table;
      after = next;
      call.make(admin);
      before = next;
      done.add(operation);
    }
  }

  /** Applies an operation to {@code state} and returns its call, or null if it does not apply. */
  private Call plan(Operation operation, String table, Schemas state) {
    TableName name = TableName.valueOf(table);
    // A snapshot is named for its table, which is the one that it restores.
    String snapshot = (operation == Operation.CLONE ? pick(TABLES) : table) + "-" + random.nextInt(2);
    Image saved = state.snapshots().get(snapshot);
    Image image = state.tables().get(table);
    boolean isDisabled = state.disabled().contains(table);
    boolean isEnabled = image != null && !isDisabled;
    String row = pick(ROWS);
    boolean applies = switch (operation) {
      case CREATE -> image == null;
      case CLONE -> image == null && saved != null;
      case ALTER -> image != null;
      case SNAPSHOT -> image != null && saved == null;
      case DELETE_SNAPSHOT -> saved != null;
      case RESTORE -> isDisabled && saved != null;
      case ENABLE, DROP, TRUNCATE -> isDisabled;
      case DISABLE, PUT, COMPACT -> isEnabled;
      case SPLIT -> isEnabled && !image.boundaries().contains(row);
      case MERGE -> isEnabled && image.boundaries().contains(row);
    };
    return !applies ? null : switch (operation) {
      case CREATE -> {
        Image created = new Image("" + ++serial, someFamilies(), Set.of(row), Map.of());
        state.tables().put(table, created);
        yield admin -> admin.createTable(created.descriptor(name), new byte[][] {toBytes(row)});
      }
      case ALTER -> {
        Image altered = new Image("" + ++serial, someFamilies(), image.boundaries(), image.cells());
        altered.cells().keySet().removeIf(cell -> !altered.families().contains(cell.split("[ :]")[1]));
        state.tables().put(table, altered);
        yield admin -> admin.modifyTable(altered.descriptor(name));
      }
      case DISABLE -> {
        state.disabled().add(table);
        yield admin -> admin.disableTable(name);
      }
      case ENABLE -> {
        state.disabled().remove(table);
        yield admin -> admin.enableTable(name);
      }
      case DROP -> {
        state.disabled().remove(table);
        state.tables().remove(table);
        yield admin -> admin.deleteTable(name);
      }
      case TRUNCATE -> {
        boolean keepsSplits = random.nextBoolean();
        state.disabled().remove(table);
        image.cells().clear();
        image.boundaries().removeIf(boundary -> !keepsSplits);
        yield admin -> admin.truncateTable(name, keepsSplits);
      }
      case SNAPSHOT -> {
        state.snapshots().put(snapshot, image.copy());
        yield admin -> admin.snapshot(snapshot, name);
      }
      case DELETE_SNAPSHOT -> {
        state.snapshots().remove(snapshot);
        yield admin -> admin.deleteSnapshot(snapshot);
      }
      case CLONE, RESTORE -> {
        state.tables().put(table, saved.copy());
        yield image == null ? admin -> admin.cloneSnapshot(snapshot, name)
            : admin -> admin.restoreSnapshot(snapshot, false);
      }
      case SPLIT -> {
        image.boundaries().add(row);
        yield admin -> new Regions(admin, name).split(toBytes(row));
      }
      case MERGE -> {
        image.boundaries().remove(row);
        yield admin -> new Regions(admin, name).merge(toBytes(row));
      }
      case PUT -> {
        String value = "" + ++serial;
        image.families().forEach(family -> image.cells().put(row + " " + family + ":q", value));
        String cells = image.families().stream().map(family -> family + ":q=" + value).collect(Collectors.joining(" "));
        yield admin -> {
          admin.getConnection().clearRegionLocationCache();
          admin.getConnection().getTable(name).put(Cells.put(row, cells));
        };
      }
      // It runs on beside the next operations.
      case COMPACT -> admin -> admin.majorCompact(name);
    };
  }

  private Set<String> someFamilies() {
    return new TreeSet<>(List.of(pick(FAMILIES), pick(FAMILIES), pick(FAMILIES)));
  }

  private <T> T pick(List<T> choices) {
    return choices.get(random.nextInt(choices.size()));
  }
}
