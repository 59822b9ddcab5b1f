package grampus.differential;

import java.time.Duration;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.hadoop.hbase.HConstants;
import org.apache.hadoop.hbase.util.Bytes;

/**
 * How scripts spell bytes, times and cells.
 *
 * <pre>
 * bytes  abc, a\xFF, "" (none), #5 (an eight-byte long)
 * time   5 (in 1970, so past any TTL), y5 and t5 (this time yesterday and tomorrow, plus 5 ms), max
 * cell   family[:qualifier][@time][=value]
 * </pre>
 */
final class Notation {
  private static final long DAY_MS = Duration.ofDays(1).toMillis();
  private static final long YESTERDAY = System.currentTimeMillis() - DAY_MS;
  private static final long TOMORROW = YESTERDAY + 2 * DAY_MS;
  private static final long NEAR_MS = 1000;
  private static final String EMPTY = "\"\"";
  private static final String RESERVED = "\\()\":@=#|";

  private Notation() {}

  /** A cell, or as much of one as a request names. Absent parts are null. */
  record CellSpec(String family, String qualifier, String time, String value) {
    private static final Pattern FORM =
        Pattern.compile("([^:@=]+)(?::([^@=]*))?(?:@([^=]+))?(?:=(.*))?");

    static CellSpec parse(Term term) {
      Matcher parts = FORM.matcher(term.word());
      if (!parts.matches() || !term.args().isEmpty()) {
        throw term.unknown();
      }
      return new CellSpec(parts.group(1), parts.group(2), parts.group(3), parts.group(4));
    }

    String column() {
      return family + ":" + qualifier;
    }

    byte[] familyBytes() {
      return bytes(family);
    }

    byte[] qualifierBytes() {
      return bytes(qualifier);
    }

    byte[] valueBytes() {
      return bytes(value);
    }

    long timestampOr(long otherwise) {
      return time == null ? otherwise : timestamp(time);
    }
  }

  static byte[] bytes(String word) {
    if (word.equals(EMPTY)) {
      return HConstants.EMPTY_BYTE_ARRAY;
    }
    return word.startsWith("#")
        ? Bytes.toBytes(Long.parseLong(word.substring(1)))
        : Bytes.toBytesBinary(word);
  }

  /** The spelling of bytes inside a cell, where none is spelled as nothing. */
  static String spell(byte[] bytes) {
    if (bytes.length == Long.BYTES && Bytes.toLong(bytes) == (short) Bytes.toLong(bytes)) {
      return "#" + Bytes.toLong(bytes);
    }
    StringBuilder text = new StringBuilder();
    for (byte b : bytes) {
      if (b > ' ' && b <= '~' && RESERVED.indexOf(b) < 0) {
        text.append((char) b);
      } else {
        text.append("\\x").append(Character.toUpperCase(Character.forDigit(b >> 4 & 15, 16)));
        text.append(Character.toUpperCase(Character.forDigit(b & 15, 16)));
      }
    }
    return text.toString();
  }

  /** Makes a spelling fit to stand alone as an argument. */
  static String word(String spelling) {
    return spelling.isEmpty() ? EMPTY : spelling;
  }

  static long timestamp(String word) {
    return switch (word.charAt(0)) {
      case 'm' -> HConstants.LATEST_TIMESTAMP;
      case 'y' -> YESTERDAY + Long.parseLong(word.substring(1));
      case 't' -> TOMORROW + Long.parseLong(word.substring(1));
      default -> Long.parseLong(word);
    };
  }

  /** Whether a timestamp came from a server's clock, as none that a script can spell does. */
  static boolean isStamped(long timestamp) {
    return timestamp > YESTERDAY + NEAR_MS && timestamp < TOMORROW;
  }

  static String spell(long timestamp) {
    if (timestamp >= TOMORROW) {
      return "t" + (timestamp - TOMORROW);
    }
    return timestamp >= YESTERDAY ? "y" + (timestamp - YESTERDAY) : Long.toString(timestamp);
  }
}
