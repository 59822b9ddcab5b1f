package grampus.bench;

import grampus.harness.Folders;
import grampus.harness.Regions;
import grampus.harness.Server;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import org.apache.hadoop.hbase.RegionMetrics;
import org.apache.hadoop.hbase.client.Admin;

/**
 * Counts the store files that come and go until it is closed. It looks only once a second, as it shares the
 * generator's core, so it may count too few.
 */
final class Turnover implements AutoCloseable {
  private final Path folder;
  private final Regions regions;
  private final Set<Path> seen = ConcurrentHashMap.newKeySet();
  private final ScheduledExecutorService watcher = Executors.newSingleThreadScheduledExecutor();
  private final int seenAtFirst;
  private final int liveAtFirst;
  private int liveAtLast;

  Turnover(Server server, Regions regions) throws IOException {
    folder = server.tableFiles();
    this.regions = regions;
    liveAtFirst = live();
    look();
    seenAtFirst = seen.size();
    watcher.scheduleAtFixedRate(this::look, 1, 1, TimeUnit.SECONDS);
  }

  /** By flushes and by compactions. */
  int written() {
    return seen.size() - seenAtFirst;
  }

  /** It may include one file that was still being written. */
  int compacted() {
    return liveAtFirst + written() - liveAtLast;
  }

  @Override
  public void close() throws IOException {
    watcher.shutdown();
    look();
    liveAtLast = live();
  }

  /** Both servers name a store file in hex digits alone. HBase keeps the name when it moves one into place. */
  private void look() {
    try {
      Folders.files(folder).keySet().stream().map(Path::getFileName)
          .filter(name -> name.toString().matches("\\p{XDigit}+")).forEach(seen::add);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private int live() throws IOException {
    Admin admin = regions.admin();
    return admin.getRegionMetrics(admin.getRegionServers().iterator().next(), regions.table()).stream()
        .mapToInt(RegionMetrics::getStoreFileCount).sum();
  }
}
