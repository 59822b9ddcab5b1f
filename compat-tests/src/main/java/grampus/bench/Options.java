package grampus.bench;

import grampus.harness.Arguments;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.hadoop.hbase.io.encoding.DataBlockEncoding;

/**
 * The command line.
 *
 * @param contenders those to run
 * @param hbaseEncoding null to let each workload choose
 * @param saved the figures of servers that are not run
 * @param save null for none
 * @param chart null for none
 */
record Options(String serverCore, List<Contender> contenders, List<Workload> workloads, List<Group> groups,
    Duration time, Duration warmUpLimit, int rows, int regions, int starts, DataBlockEncoding hbaseEncoding,
    Map<Contender, Results> saved, Path save, Path chart) {
  static final String USAGE = """
      usage: [GRAMPUS_BINARY=FILE] scripts/bench [OPTION VALUE]...
        --servers LIST    hbase or grampus: those to run (all that --from has no figures of)
        --workloads LIST  some of those below, or sections, separated by commas (all, unless --groups is given)
        --groups LIST     some of those below, separated by commas (all, unless --workloads is given)
        --seconds N       how long each workload is measured; a load takes as long as it needs (2)
        --warm-up N       the most seconds a workload is run first, until the JIT compilers rest (25)
        --rows N          rows of ten 100-byte cells; each server may use 4 KiB a row, and at least 4 GiB (200000)
        --regions N       of the larger table in the group schema (1000)
        --starts N        how often the group process starts each server (3)
        --encoding NAME   HBase's block encoding, as NONE or ROW_INDEX_V1 (the one that suits each workload)
        --save FILE       adds each measurement to this file as it is made
        --from FILE       takes the figures of servers that are not run from such a file; the last of each counts
        --chart FILE      draws the workloads' CPU ratios as SVG
      workloads, by section:
      %s
      groups: %s""".formatted(String.join("\n", Section.ALL.stream().map(Options::usage).toList()),
      String.join(" ", Group.ALL.stream().map(Group::name).toList()));

  static Options read(Arguments given) {
    if (!given.has("--server-core")) {
      throw new IllegalArgumentException("no --server-core: scripts/bench chooses the cores");
    }
    boolean onlyWorkloads = given.has("--workloads") && !given.has("--groups");
    boolean onlyGroups = given.has("--groups") && !given.has("--workloads");
    Map<Contender, Results> saved = given.has("--from") ? Journal.read(Path.of(given.text("--from"))) : new HashMap<>();
    List<Contender> contenders = given.has("--servers")
        ? given.some("--servers", List.of(Contender.values()), Contender::name)
        : Stream.of(Contender.values()).filter(each -> !saved.containsKey(each)).toList();
    contenders.forEach(saved::remove);
    if (given.has("--chart") && (onlyGroups || contenders.size() + saved.size() < Contender.values().length)) {
      throw new IllegalArgumentException("--chart needs workloads of both servers");
    }
    return new Options(given.text("--server-core"), contenders,
        onlyGroups ? List.of() : workloads(given),
        onlyWorkloads ? List.of() : given.some("--groups", Group.ALL, Group::name),
        Duration.ofSeconds(given.number("--seconds", 2, 1)),
        Duration.ofSeconds(given.number("--warm-up", 25, 0)),
        given.number("--rows", 200_000, Reads.SHORT_SCAN_ROWS),
        given.number("--regions", 1000, 2),
        given.number("--starts", 3, 1),
        given.one("--encoding", List.of(DataBlockEncoding.values()), DataBlockEncoding::name, null),
        saved, output(given, "--save"), output(given, "--chart"));
  }

  private static String usage(Section section) {
    return "  " + section.name() + ": " + String.join(" ", section.workloads().stream().map(Workload::name).toList());
  }

  private static List<Workload> workloads(Arguments given) {
    List<Workload> all = Section.ALL.stream().flatMap(section -> section.workloads().stream()).toList();
    List<Section> choices =
        Stream.concat(Section.ALL.stream(), all.stream().map(each -> new Section(each.name(), each))).toList();
    List<Section> chosen = given.some("--workloads", choices, Section::name);
    return all.stream().filter(each -> chosen.stream().anyMatch(choice -> choice.workloads().contains(each))).toList();
  }

  /** Refused now, rather than after the run. */
  private static Path output(Arguments given, String option) {
    Path file = given.has(option) ? Path.of(given.text(option)).toAbsolutePath() : null;
    if (file != null && (Files.isDirectory(file) || !Files.isWritable(Files.exists(file) ? file : file.getParent()))) {
      throw new IllegalArgumentException(option + " cannot write " + file);
    }
    return file;
  }

  /** HBase's heap and Grampus's budget. Half of it holds the rows, which take about 1.4 KB each. */
  long memoryMebibytes() {
    return Math.max(4096, rows * 4L / 1024);
  }
}
