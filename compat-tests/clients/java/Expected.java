import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Objects;
import java.util.stream.IntStream;

/** The rows that every Java program writes, and its checks. It uses no class of any client. */
final class Expected {
  static final String LOOPBACK = "127.0.0.1";
  static final int ROWS = 30;
  static final byte[] FAMILY_A = bytes("a");
  static final byte[] FAMILY_B = bytes("b");
  static final byte[] QUALIFIER = bytes("q");
  static final byte[][] SPLIT_KEYS = {key(10), key(20)};

  private Expected() {}

  static byte[] bytes(String text) {
    return text.getBytes(StandardCharsets.UTF_8);
  }

  static byte[] key(int row) {
    return bytes("row-%02d".formatted(row));
  }

  static byte[] value(byte[] family, int row) {
    return bytes(text(family) + row);
  }

  /** The form in which cells are compared. */
  static String cell(byte[] key, byte[] family, byte[] qualifier, byte[] value) {
    return text(key) + "/" + text(family) + ":" + text(qualifier) + "=" + text(value);
  }

  /** The cells of these rows, as first written. */
  static List<String> cells(int... rows) {
    return IntStream.of(rows).boxed()
        .flatMap(row -> List.of(FAMILY_A, FAMILY_B).stream()
            .map(family -> cell(key(row), family, QUALIFIER, value(family, row))))
        .toList();
  }

  /** The cells of the rows from {@code start} up to, but without, {@code stop}. */
  static List<String> cellsBetween(int start, int stop) {
    return cells(IntStream.range(start, stop).toArray());
  }

  static void check(String what, Object expected, Object actual) {
    if (!Objects.equals(expected, actual)) {
      throw new AssertionError(what + ": expected " + expected + " but got " + actual);
    }
  }

  private static String text(byte[] bytes) {
    return new String(bytes, StandardCharsets.UTF_8);
  }
}
