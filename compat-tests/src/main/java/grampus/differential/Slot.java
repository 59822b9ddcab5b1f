package grampus.differential;

import java.util.Arrays;
import org.apache.hadoop.hbase.HConstants;
import org.apache.hadoop.hbase.util.Bytes;

/**
 * The rows of one history in a table that {@code count} histories share. Scripts never see the
 * prefix that keeps them apart, and a history alone in its table has none.
 */
record Slot(int index, int count) {
  byte[] prefix() {
    return count == 1 ? HConstants.EMPTY_BYTE_ARRAY : digits(index);
  }

  byte[] row(String word) {
    return Bytes.add(prefix(), Notation.bytes(word));
  }

  String spell(byte[] row) {
    return Notation.spell(Arrays.copyOfRange(row, prefix().length, row.length));
  }

  /** A bound below every row of the history: an open one where no other history is in the way. */
  byte[] low() {
    return index == 0 ? HConstants.EMPTY_START_ROW : digits(index);
  }

  /** A bound above every row of the history, likewise. */
  byte[] high() {
    return index == count - 1 ? HConstants.EMPTY_END_ROW : digits(index + 1);
  }

  private static byte[] digits(int number) {
    return Bytes.toBytes(Integer.toString(1000 + number).substring(1));
  }
}
