package grampus.compat;

import static grampus.compat.Fixture.schema;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import grampus.harness.BucketProxy;
import grampus.harness.Folders;
import grampus.harness.Regions;
import grampus.harness.Rows;
import grampus.harness.Server;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.time.Duration;
import java.util.Arrays;
import java.util.Random;
import java.util.stream.IntStream;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Table;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** The disk cache of a bucket outlasts a restart, and damage to it costs only requests. */
class DiskCacheTest {
  private static final TableName TABLE = TableName.valueOf("cached");
  private static final int ROWS = 2000;

  private enum Damage { FLIPPED_BITS, NOISE, TRUNCATED, DELETED }

  private BucketProxy proxy;
  private Server server;
  private Path cache;

  @BeforeEach
  void flushRowsAndStop() throws IOException {
    proxy = new BucketProxy(Duration.ZERO);
    server = Server.bucket().through(proxy);
    cache = server.scratch("cache");
    server.arguments("--cache-dir", cache.toString(), "--cache-size", "256MiB");
    try (Fixture hbase = new Fixture(server.start())) {
      hbase.create(schema(TABLE, "f")).put(Rows.puts(IntStream.range(0, ROWS)));
      new Regions(hbase.admin, TABLE).flush();
    }
    assertEquals(0, server.stop(), server.log());
  }

  @AfterEach
  void close() throws IOException {
    server.close();
    proxy.close();
  }

  @Test
  void flushedRowsAreReadWithoutTheBucketAfterARestart() throws IOException {
    proxy.resetTraffic();
    server.start();
    readAndStop();
    assertEquals(0, proxy.traffic().dataReads(), proxy.traffic().toString());
  }

  @Test
  void damageBetweenRunsChangesNoRow() throws IOException {
    for (Damage damage : Damage.values()) {
      proxy.resetTraffic();
      inflict(damage);
      server.start();
      readAndStop();
      assertTrue(proxy.traffic().dataReads() > 0, damage + " missed what the cache holds");
    }
  }

  @Test
  void damageUnderARunningServerChangesNoRow() throws IOException {
    for (Damage damage : Damage.values()) {
      server.start();
      inflict(damage);
      readAndStop();
    }
  }

  /** Without retries, so that the server must hide the damage from the first call. */
  private void readAndStop() throws IOException {
    try (Fixture hbase = Fixture.withoutRetries(server)) {
      Table table = hbase.connection.getTable(TABLE);
      Rows.verifyGets(table, IntStream.range(0, ROWS / 10).map(n -> Rows.scatter(n, ROWS)));
      Rows.verifyAll(table, ROWS);
    }
    assertEquals(0, server.stop(), server.log());
  }

  private void inflict(Damage damage) throws IOException {
    assertTrue(Folders.bytes(cache) > ROWS * Rows.STORED_BYTES / 2, "the cache is not filled before " + damage);
    for (Path file : Folders.files(cache).keySet()) {
      try {
        inflict(damage, file);
      } catch (NoSuchFileException gone) {
        // A running server may delete its files at any time.
      }
    }
  }

  private static void inflict(Damage damage, Path file) throws IOException {
    byte[] bytes = Files.readAllBytes(file);
    switch (damage) {
      case FLIPPED_BITS -> {
        // Spares both ends, so that the file still looks whole.
        for (int at = bytes.length / 4; at < bytes.length / 2; at += 10_000) {
          bytes[at] ^= 1;
        }
      }
      case NOISE -> new Random(1).nextBytes(bytes);
      case TRUNCATED -> bytes = Arrays.copyOf(bytes, bytes.length / 2);
      case DELETED -> {
        Files.delete(file);
        return;
      }
    }
    Files.write(file, bytes, StandardOpenOption.WRITE, StandardOpenOption.TRUNCATE_EXISTING);
  }
}
