package grampus.differential;

import java.util.List;

/** How the subject lays out a family's files: {@code layout(BLOCK_BYTES ENCODING CODEC BLOOM)}. */
final class Layouts {
  private static final List<Part> PARTS = List.of(
      new Part("blocks", List.of("1", "64", "256", "1024", "65536")),
      new Part("encoding", List.of("NONE", "PREFIX", "DIFF", "FAST_DIFF", "ROW_INDEX_V1")),
      new Part("codec", List.of("NONE", "GZ", "SNAPPY", "LZ4", "ZSTD")),
      new Part("bloom", List.of("NONE", "ROW", "ROWCOL", "ROWPREFIX_FIXED_LENGTH")));

  private record Part(String name, List<String> choices) {}

  private Layouts() {}

  /**
   * Layouts are dealt in turn, so that a short run meets every choice. Each part slips against the others at a pace of
   * its own, so that a long one meets every pair.
   */
  static Term numbered(long number) {
    return Term.of("layout", PARTS.stream().map(part -> {
      int count = part.choices.size();
      return part.choices.get(Math.floorMod(number + number / count * PARTS.indexOf(part), count));
    }).toList());
  }

  static List<String> allTraits() {
    return PARTS.stream().flatMap(part -> part.choices.stream().map(choice -> part.name + " " + choice)).toList();
  }

  static List<String> traits(Term layout) {
    return PARTS.stream().map(part -> part.name + " " + layout.text(PARTS.indexOf(part))).toList();
  }
}
