package grampus.bench;

import grampus.harness.Layout;
import grampus.harness.Rows;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.hadoop.hbase.HConstants;
import org.apache.hadoop.hbase.client.Delete;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.io.compress.Compression.Algorithm;

/**
 * What a loaded table holds, and where. Whatever the shape, a plain read sees edition 0 of each row and nothing else,
 * so one job verifies them all.
 *
 * @param scale its rows, as a multiple of {@code --rows}
 * @param files of each region, each spanning all its rows; 0 leaves the rows in the memstore
 * @param versions of each cell
 * @param markers how many deleted rows follow each row. Their markers lie in one more file, so no flush drops them
 * @param isCached or else ten times the size of the cache
 */
record Shape(Layout layout, double scale, int files, int versions, int markers, Algorithm codec, int regions,
    boolean isCached) {
  static final Shape BASE = new Shape(Rows.LAYOUT, 1, 1, 1, 0, Algorithm.NONE, 1, true);
  private static final int TIMES_THE_CACHE = 10;
  private static final int LEAST_CACHE_BYTES = 16 << 20;

  Shape cells(int columns, int valueBytes) {
    return new Shape(new Layout(columns, valueBytes), scale, files, versions, markers, codec, regions, isCached);
  }

  Shape scale(double wanted) {
    return new Shape(layout, wanted, files, versions, markers, codec, regions, isCached);
  }

  Shape files(int wanted) {
    return new Shape(layout, scale, wanted, versions, markers, codec, regions, isCached);
  }

  Shape versions(int wanted) {
    return new Shape(layout, scale, files, wanted, markers, codec, regions, isCached);
  }

  Shape markers(int wanted) {
    return new Shape(layout, scale, files, versions, wanted, codec, regions, isCached);
  }

  Shape codec(Algorithm wanted) {
    return new Shape(layout, scale, files, versions, markers, wanted, regions, isCached);
  }

  Shape regions(int wanted) {
    return new Shape(layout, scale, files, versions, markers, codec, wanted, isCached);
  }

  Shape uncached() {
    return new Shape(layout, scale, files, versions, markers, codec, regions, false);
  }

  /** However it is scaled, a table has rows for a short scan, for each region, and for a cache that can work. */
  int rows(int baseRows) {
    int least = isCached ? Math.max(Math.min(baseRows, Reads.SHORT_SCAN_ROWS), regions)
        : LEAST_CACHE_BYTES * TIMES_THE_CACHE / rowBytes() + 1;
    return Math.max(least, (int) Math.round(baseRows * scale));
  }

  long cacheMebibytes(int baseRows) {
    return (long) rows(baseRows) * rowBytes() / TIMES_THE_CACHE >> 20;
  }

  /** With its older versions and the deleted rows after it. */
  int rowBytes() {
    return layout.storedBytes() * (versions + markers);
  }

  int filesWithMarkers() {
    return files + Integer.signum(markers);
  }

  List<Put> puts(int row) {
    List<Put> puts = new ArrayList<>();
    for (int edition = versions - 1; edition > 0; edition--) {
      puts.add(layout.put(Rows.key(row), row, edition, versions - edition));
    }
    puts.add(layout.put(row));
    for (int n = 0; n < markers; n++) {
      puts.add(layout.put(Rows.keyAfter(row, n), row, 0, HConstants.LATEST_TIMESTAMP));
    }
    return puts;
  }

  List<Delete> deletes(int row) {
    return IntStream.range(0, markers).mapToObj(n -> new Delete(Rows.keyAfter(row, n))).toList();
  }
}
