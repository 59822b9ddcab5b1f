package grampus.differential;

import grampus.differential.Written.Entry;
import java.util.List;
import java.util.stream.Stream;

/** The {@link Hazards} in families with NEW_VERSION_BEHAVIOR. */
record WriteOrderHazards(Term table, Written written) {
  boolean threaten(Term step) {
    return writesEmptyQualifier(step) || sharesSequenceId(step) || miscountsVersions(step) || readsNoVersions(step)
        || readsExtraVersion(step) || timeRangeRevives(step) || compactionCountsMarkers(step);
  }

  /** Where deleted cells are kept, a compaction counts markers as versions, and so loses live cells. */
  private boolean compactionCountsMarkers(Term step) {
    return step.equals(Upkeep.COMPACT) && table.all("family").stream()
        .filter(family -> family.has("new-version-behavior") && family.has("keep-deleted")).anyMatch(family ->
            written.flushed().stream().anyMatch(entry -> entry.isMarker() && entry.family().equals(family.text(0))));
  }

  /** The empty qualifier ignores markers and VERSIONS, or makes reads of its row throw. */
  private boolean writesEmptyQualifier(Term step) {
    return entriesOf(step).stream()
        .anyMatch(entry -> entry.qualifier().isEmpty() && !entry.is("family", "family-version"));
  }

  /** HBase tells cells apart by sequence id: one call's versions count as one, and of its markers one is lost. */
  private boolean sharesSequenceId(Term step) {
    List<Entry> entries = entriesOf(step);
    return entries.stream().anyMatch(one -> entries.stream().filter(other -> other != one).anyMatch(other ->
        one.isMarker()
            ? one.is("family", "column") && other.is("family", "column")
                && (one.sharesColumn(other) || one.is("family") && one.sharesFamily(other))
            : !other.isMarker() && one.sharesColumn(other)));
  }

  /** HBase loses a live cell to a version that is deleted by a family-version marker above a later family marker. */
  private boolean miscountsVersions(Term step) {
    List<Entry> entries = entriesOf(step);
    return entries.stream().filter(marker -> marker.is("family")).anyMatch(marker ->
        Stream.concat(written.all(), entries.stream()).anyMatch(earlier -> earlier.is("family-version")
            && earlier.sharesFamily(marker) && marker.rank() < earlier.rank()));
  }

  /** HBase returns expired cells within MIN_VERSIONS to a scan that asks for no versions. */
  private boolean readsNoVersions(Term step) {
    return step.number("versions", 1) == 0 && written.familiesRead(step)
        .anyMatch(family -> family.has("new-version-behavior") && family.has("min-versions"));
  }

  /** HBase returns an expired version within MIN_VERSIONS on top of those asked for, if it has not left the column. */
  private boolean readsExtraVersion(Term step) {
    boolean names = step.contains("columns", "if", "absent", "increment", "append", "version");
    boolean stepsAtHints = step.has("reversed") && step.contains(FilterHazards.COLUMN_HINTS);
    return (names || stepsAtHints) && table.all("family").stream()
        .filter(family -> family.has("new-version-behavior"))
        .filter(family -> family.has("ttl") && family.number("min-versions", 0) > 1)
        .flatMap(written::in).filter(put -> !put.isMarker() && put.rank() < Notation.timestamp("y0"))
        .anyMatch(put -> stepsAtHints || step.toString().contains(put.family() + ":" + put.qualifier()));
  }

  /** HBase skips files and memstores outside a time range, and the versions that they pushed out return. */
  private boolean timeRangeRevives(Term step) {
    return step.contains("time", "family-time") && written.isFlushed() && written.familiesRead(step)
        .filter(family -> family.has("new-version-behavior")).anyMatch(family ->
            Written.mostInOneColumn(written.in(family).filter(put -> !put.isMarker())) > family.number("versions", 1));
  }

  /** What a step writes to families with NEW_VERSION_BEHAVIOR. */
  private List<Entry> entriesOf(Term step) {
    List<Term> families = table.all("family").stream().filter(family -> family.has("new-version-behavior")).toList();
    Written alone = new Written(families);
    alone.record(step);
    return families.stream().flatMap(alone::in).toList();
  }
}
