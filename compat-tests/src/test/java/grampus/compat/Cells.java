package grampus.compat;

import static org.apache.hadoop.hbase.util.Bytes.toBytes;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.hadoop.hbase.ArrayBackedTag;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.CellUtil;
import org.apache.hadoop.hbase.HConstants;
import org.apache.hadoop.hbase.KeyValue;
import org.apache.hadoop.hbase.PrivateCellUtil;
import org.apache.hadoop.hbase.Tag;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.ResultScanner;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.util.Bytes;

/** Cells as text, so that a test shows what it writes and expects: {@code f:a=1 g:b=2}. */
final class Cells {
  static final byte[] F = toBytes("f");
  static final byte[] G = toBytes("g");
  static final byte[] Q = toBytes("q");

  private Cells() {}

  /** A column may carry a timestamp: {@code f:a@7=1}. */
  static Put put(String row, String cells) {
    Put put = new Put(toBytes(row));
    for (String cell : cells.split(" ")) {
      String[] parts = cell.split("[:@=]");
      long timestamp = parts.length == 4 ? Long.parseLong(parts[2]) : HConstants.LATEST_TIMESTAMP;
      put.addColumn(toBytes(parts[0]), toBytes(parts[1]), timestamp, toBytes(parts[parts.length - 1]));
    }
    return put;
  }

  static Get get(String row) {
    return new Get(toBytes(row));
  }

  static String text(Result result) {
    return result.isEmpty() ? "" : Stream.of(result.rawCells()).map(Cells::text).collect(Collectors.joining(" "));
  }

  static String read(Table table, String row) throws IOException {
    return text(table.get(get(row)));
  }

  /** One entry for each result: its row key, then its cells. */
  static List<String> scan(Table table, Scan scan) throws IOException {
    List<String> rows = new ArrayList<>();
    for (Result result : results(table, scan)) {
      rows.add(Bytes.toStringBinary(result.getRow()) + " " + text(result));
    }
    return rows;
  }

  /** Unlike the scanner's iterator, this lets the server's exception through unwrapped. */
  static List<Result> results(Table table, Scan scan) throws IOException {
    List<Result> results = new ArrayList<>();
    try (ResultScanner scanner = table.getScanner(scan)) {
      for (Result result = scanner.next(); result != null; result = scanner.next()) {
        results.add(result);
      }
    }
    return results;
  }

  static Cell tagged(byte[] row, byte[] family, byte[] qualifier, long timestamp, byte[] value, String tag) {
    byte unreservedType = 100;
    return new KeyValue(row, family, qualifier, timestamp, value, List.of(new ArrayBackedTag(unreservedType, tag)));
  }

  static List<String> tags(Cell cell) {
    return PrivateCellUtil.getTags(cell).stream().map(tag -> Bytes.toStringBinary(Tag.cloneValue(tag))).toList();
  }

  private static String text(Cell cell) {
    return Bytes.toStringBinary(CellUtil.cloneFamily(cell)) + ":" + Bytes.toStringBinary(CellUtil.cloneQualifier(cell))
        + "=" + Bytes.toStringBinary(CellUtil.cloneValue(cell));
  }
}
