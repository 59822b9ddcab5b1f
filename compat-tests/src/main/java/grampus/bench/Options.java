package grampus.bench;

import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Stream;
import org.apache.hadoop.hbase.io.encoding.DataBlockEncoding;

/**
 * The command line.
 *
 * @param hbaseEncoding null to let each workload choose
 */
record Options(String serverCore, List<Contender> contenders, List<Workload> workloads, Duration time,
    Duration warmUpLimit, int rows, int starts, DataBlockEncoding hbaseEncoding) {
  static final String USAGE = """
      usage: [GRAMPUS_BINARY=FILE] scripts/bench [OPTION VALUE]...
        --servers LIST    hbase or grampus (hbase,grampus)
        --workloads LIST  some of those below, separated by commas, or none (all)
        --seconds N       how long each workload is measured; load takes as long as it needs (3)
        --warm-up N       the most seconds a workload is run first, until the JIT compilers rest (25)
        --rows N          rows of ten 100-byte cells; each server may use 4 KiB a row, and at least 4 GiB (200000)
        --starts N        how often each server is started to time its start and weigh it idle; 0 for never (3)
        --encoding NAME   HBase's block encoding, as NONE or ROW_INDEX_V1 (the one that suits each workload)
      workloads:\s""" + String.join(" ", Workload.ALL.stream().map(Workload::name).toList());

  /** @throws IllegalArgumentException naming what is wrong */
  static Options parse(String... arguments) {
    Map<String, String> given = new HashMap<>();
    for (int i = 0; i < arguments.length; i += 2) {
      if (i + 1 == arguments.length) {
        throw new IllegalArgumentException(arguments[i] + " is not an option followed by a value");
      }
      given.put(arguments[i], arguments[i + 1]);
    }
    String serverCore = given.remove("--server-core");
    if (serverCore == null) {
      throw new IllegalArgumentException("no --server-core: scripts/bench chooses the cores");
    }
    String workloads = given.remove("--workloads");
    String encoding = given.remove("--encoding");
    Options options = new Options(serverCore,
        choose(given.remove("--servers"), List.of(Contender.values()), Contender::name),
        "none".equals(workloads) ? List.of() : choose(workloads, Workload.ALL, Workload::name),
        Duration.ofSeconds(number(given, "--seconds", 3, 1)),
        Duration.ofSeconds(number(given, "--warm-up", 25, 0)),
        number(given, "--rows", 200_000, Reads.SHORT_SCAN_ROWS),
        number(given, "--starts", 3, 0),
        encoding == null ? null : named(encoding, List.of(DataBlockEncoding.values()), DataBlockEncoding::name));
    if (!given.isEmpty()) {
      throw new IllegalArgumentException("no such option: " + String.join(" ", given.keySet()));
    }
    return options;
  }

  /** HBase's heap and Grampus's budget. Half of it holds the rows, which take about 1.4 KB each. */
  long memoryMebibytes() {
    return Math.max(4096, rows * 4L / 1024);
  }

  private static <T> List<T> choose(String names, List<T> all, Function<T, String> nameOf) {
    if (names == null) {
      return all;
    }
    List<T> chosen = Stream.of(names.split(",")).map(name -> named(name, all, nameOf)).toList();
    return all.stream().filter(chosen::contains).toList();
  }

  private static <T> T named(String name, List<T> all, Function<T, String> nameOf) {
    return all.stream().filter(item -> nameOf.apply(item).equalsIgnoreCase(name)).findFirst()
        .orElseThrow(() -> new IllegalArgumentException(name + " is none of " + all.stream().map(nameOf).toList()));
  }

  private static int number(Map<String, String> given, String option, int otherwise, int least) {
    String text = given.remove(option);
    if (text != null && (!text.matches("\\d{1,9}") || Integer.parseInt(text) < least)) {
      throw new IllegalArgumentException(option + " takes a whole number of at least " + least + ", not " + text);
    }
    return text == null ? otherwise : Integer.parseInt(text);
  }
}
