package grampus.compat;

import static org.apache.hadoop.hbase.util.Bytes.toBytes;

import grampus.harness.Checkout;
import grampus.harness.Child;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.KeyValue;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.RegionInfo;
import org.apache.hadoop.hbase.client.RegionInfoBuilder;
import org.apache.hadoop.hbase.io.compress.Compression.Algorithm;
import org.apache.hadoop.hbase.io.encoding.DataBlockEncoding;
import org.apache.hadoop.hbase.io.hfile.CacheConfig;
import org.apache.hadoop.hbase.io.hfile.HFileContextBuilder;
import org.apache.hadoop.hbase.regionserver.StoreFileWriter;
import org.apache.hadoop.hbase.shaded.protobuf.ProtobufUtil;
import org.apache.hadoop.hbase.shaded.protobuf.generated.SnapshotProtos.SnapshotDataManifest;
import org.apache.hadoop.hbase.shaded.protobuf.generated.SnapshotProtos.SnapshotDescription;
import org.apache.hadoop.hbase.shaded.protobuf.generated.SnapshotProtos.SnapshotRegionManifest;
import org.apache.hbase.thirdparty.com.google.protobuf.ByteString;

/**
 * Times {@code grampus import} beside {@code cp}, on a snapshot of copies of one file that HBase's writer has made.
 * Arguments: the number of files, MiB in each, the encoding, the compression, and how many rounds to run.
 */
final class ImportSpeed {
  private static final TableName TABLE = TableName.valueOf("t");

  private ImportSpeed() {}

  public static void main(String[] arguments) throws IOException {
    Path folder = Checkout.newFolder("import-speed");
    try {
      long bytes = writeSnapshot(folder.resolve("source"), arguments);
      Map<String, List<Double>> seconds = new LinkedHashMap<>();
      for (int round = 0; round < Integer.parseInt(arguments[4]); round++) {
        for (String command : List.of("cp -r --reflink=never source copy",
            "cp -r --reflink=never source copy && sync -f copy", "\"$GRAMPUS\" import source --data copy")) {
          run(folder, "rm -rf copy && sync -f source");
          seconds.computeIfAbsent(command, key -> new ArrayList<>()).add(run(folder, command));
        }
      }
      seconds.forEach((command, times) -> {
        times.sort(null);
        double median = times.get(times.size() / 2);
        System.out.printf("%s: %.2f s (%.2f to %.2f), %.0f MB/s%n", command, median, times.get(0),
            times.get(times.size() - 1), bytes / median / 1e6);
      });
    } finally {
      Checkout.deleteFolder(folder);
    }
  }

  private static double run(Path folder, String command) throws IOException {
    ProcessBuilder builder = new ProcessBuilder("sh", "-c", command).directory(folder.toFile());
    builder.environment().put("GRAMPUS", Checkout.grampusBinary().toString());
    long start = System.nanoTime();
    Child.run(builder);
    return (System.nanoTime() - start) / 1e9;
  }

  /** Returns the size of its files. */
  private static long writeSnapshot(Path root, String[] arguments) throws IOException {
    RegionInfo region = RegionInfoBuilder.newBuilder(TABLE).build();
    Path store = Files.createDirectories(root.resolve("archive/data/default/t/" + region.getEncodedName() + "/f"));
    Path first = store.resolve("0");
    writeFile(first, Long.parseLong(arguments[1]) << 20, DataBlockEncoding.valueOf(arguments[2]),
        Algorithm.valueOf(arguments[3]));
    var family = SnapshotRegionManifest.FamilyFiles.newBuilder().setFamilyName(ByteString.copyFrom(Cells.F));
    for (int number = 0; number < Integer.parseInt(arguments[0]); number++) {
      Files.copy(first, store.resolve("" + number));
      family.addStoreFilesBuilder().setName("" + number);
    }
    Path snapshot = Files.createDirectories(root.resolve(".hbase-snapshot/s"));
    Files.write(snapshot.resolve(".snapshotinfo"),
        SnapshotDescription.newBuilder().setName("s").setTable("t").setVersion(2).build().toByteArray());
    Files.write(snapshot.resolve("data.manifest"), SnapshotDataManifest.newBuilder()
        .setTableSchema(ProtobufUtil.toTableSchema(Fixture.schema(TABLE, "f").build()))
        .addRegionManifests(
            SnapshotRegionManifest.newBuilder().setRegionInfo(ProtobufUtil.toRegionInfo(region)).addFamilyFiles(family))
        .build().toByteArray());
    return Files.size(first) * family.getStoreFilesCount();
  }

  /** Rows of ten cells, each with 100 random bytes. */
  private static void writeFile(Path path, long bytes, DataBlockEncoding encoding, Algorithm compression)
      throws IOException {
    Configuration configuration = HBaseConfiguration.create();
    StoreFileWriter writer =
        new StoreFileWriter.Builder(configuration, CacheConfig.DISABLED, FileSystem.getLocal(configuration).getRaw())
            .withFilePath(new org.apache.hadoop.fs.Path(path.toUri()))
            .withFileContext(
                new HFileContextBuilder().withDataBlockEncoding(encoding).withCompression(compression).build())
            .build();
    Random random = new Random(1);
    byte[] value = new byte[100];
    for (long row = 0; row % 100 != 0 || Files.size(path) < bytes; row++) {
      for (int column = 0; column < 10; column++) {
        random.nextBytes(value);
        writer.append(new KeyValue(toBytes(row), Cells.F, toBytes("q" + column), 1, value));
      }
    }
    writer.appendMetadata(1, false);
    writer.close();
  }
}
