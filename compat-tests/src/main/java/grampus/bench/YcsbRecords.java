package grampus.bench;

import grampus.harness.Rows;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.function.Consumer;
import java.util.zip.CRC32C;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.ResultScanner;
import org.apache.hadoop.hbase.util.Bytes;

/**
 * What YCSB has written, to verify its reads by. Writes race, so a read may see any that has been sent. But it must
 * see a record whose insert was acknowledged before it began, and no inserted value whose update was.
 */
final class YcsbRecords {
  private static final int FIELDS = 10;
  private static final long NEVER = Long.MAX_VALUE;

  /** Times are those of {@link System#nanoTime}, and values are known by their checksums. */
  private static final class Entry {
    final int[] inserted = new int[FIELDS];
    volatile long insertedAt = NEVER;
    /** By field, its first acknowledged update. */
    final Map<Integer, Long> updatedAt = new ConcurrentHashMap<>();
    final Set<Integer> updates = ConcurrentHashMap.newKeySet();
  }

  private final NavigableMap<String, Entry> entries = new ConcurrentSkipListMap<>();

  /** A key's first write is its insert. YCSB uses the key for nothing else until that has returned. */
  void write(String key, Put put, YcsbBinding.Writer writer) throws IOException {
    List<Cell> cells = put.getFamilyCellMap().get(Rows.FAMILY);
    Entry known = entries.get(key);
    if (known == null) {
      Entry entry = new Entry();
      cells.forEach(cell -> entry.inserted[field(cell)] = checksum(cell));
      entries.put(key, entry);
      writer.write(put);
      entry.insertedAt = System.nanoTime();
    } else {
      cells.forEach(cell -> known.updates.add(checksum(cell)));
      writer.write(put);
      cells.forEach(cell -> known.updatedAt.putIfAbsent(field(cell), System.nanoTime()));
    }
  }

  void verify(String key, Result result, long start) {
    Rows.require(isOf(key, result), "not the record " + key, result);
    verify(entries.get(key), result, start);
  }

  void verifyScan(String first, int limit, ResultScanner scanner, long start, Consumer<Result> each)
      throws IOException {
    int count = 0;
    Result result = scanner.next();
    for (Map.Entry<String, Entry> entry : entries.tailMap(first, true).entrySet()) {
      if (isOf(entry.getKey(), result)) {
        verify(entry.getValue(), result, start);
        each.accept(result);
        result = scanner.next();
        if (++count == limit) {
          break;
        }
      } else {
        Rows.require(entry.getValue().insertedAt >= start, "a record left out", entry.getKey());
      }
    }
    Rows.require(result == null, "a record too many", result);
  }

  private static boolean isOf(String key, Result result) {
    return result != null && key.equals(Bytes.toString(result.getRow()));
  }

  private static void verify(Entry entry, Result result, long start) {
    Rows.require(result.size() == FIELDS, "not " + FIELDS + " fields", result);
    for (int field = 0; field < FIELDS; field++) {
      Cell cell = result.rawCells()[field];
      int checksum = checksum(cell);
      Rows.require(field(cell) == field, "another field", cell);
      Rows.require(checksum == entry.inserted[field] && entry.updatedAt.getOrDefault(field, NEVER) >= start
          || entry.updates.contains(checksum), "a value that is stale or was never written", cell);
    }
  }

  /** They are named field0 to field9. */
  private static int field(Cell cell) {
    return cell.getQualifierArray()[cell.getQualifierOffset() + cell.getQualifierLength() - 1] - '0';
  }

  private static int checksum(Cell cell) {
    CRC32C crc = new CRC32C();
    crc.update(cell.getQualifierArray(), cell.getQualifierOffset(), cell.getQualifierLength());
    crc.update(cell.getValueArray(), cell.getValueOffset(), cell.getValueLength());
    return (int) crc.getValue();
  }
}
