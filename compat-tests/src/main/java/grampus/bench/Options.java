package grampus.bench;

import grampus.harness.Arguments;
import java.time.Duration;
import java.util.List;
import org.apache.hadoop.hbase.io.encoding.DataBlockEncoding;

/**
 * The command line.
 *
 * @param hbaseEncoding null to let each workload choose
 */
record Options(String serverCore, List<Contender> contenders, List<Workload> workloads, List<Group> groups,
    Duration time, Duration warmUpLimit, int rows, int regions, int starts, DataBlockEncoding hbaseEncoding) {
  static final String USAGE = """
      usage: [GRAMPUS_BINARY=FILE] scripts/bench [OPTION VALUE]...
        --servers LIST    hbase or grampus (hbase,grampus)
        --workloads LIST  some of those below, separated by commas (all, unless --groups is given)
        --groups LIST     some of those below, separated by commas (all, unless --workloads is given)
        --seconds N       how long each workload is measured; load takes as long as it needs (3)
        --warm-up N       the most seconds a workload is run first, until the JIT compilers rest (25)
        --rows N          rows of ten 100-byte cells; each server may use 4 KiB a row, and at least 4 GiB (200000)
        --regions N       of the larger table in the group schema (1000)
        --starts N        how often the group process starts each server (3)
        --encoding NAME   HBase's block encoding, as NONE or ROW_INDEX_V1 (the one that suits each workload)
      workloads: %s
      groups: %s""".formatted(String.join(" ", Workload.ALL.stream().map(Workload::name).toList()),
      String.join(" ", Group.ALL.stream().map(Group::name).toList()));

  static Options read(Arguments given) {
    if (!given.has("--server-core")) {
      throw new IllegalArgumentException("no --server-core: scripts/bench chooses the cores");
    }
    boolean onlyWorkloads = given.has("--workloads") && !given.has("--groups");
    boolean onlyGroups = given.has("--groups") && !given.has("--workloads");
    return new Options(given.text("--server-core"),
        given.some("--servers", List.of(Contender.values()), Contender::name),
        onlyGroups ? List.of() : given.some("--workloads", Workload.ALL, Workload::name),
        onlyWorkloads ? List.of() : given.some("--groups", Group.ALL, Group::name),
        Duration.ofSeconds(given.number("--seconds", 3, 1)),
        Duration.ofSeconds(given.number("--warm-up", 25, 0)),
        given.number("--rows", 200_000, Reads.SHORT_SCAN_ROWS),
        given.number("--regions", 1000, 2),
        given.number("--starts", 3, 1),
        given.one("--encoding", List.of(DataBlockEncoding.values()), DataBlockEncoding::name, null));
  }

  /** HBase's heap and Grampus's budget. Half of it holds the rows, which take about 1.4 KB each. */
  long memoryMebibytes() {
    return Math.max(4096, rows * 4L / 1024);
  }
}
