package grampus.harness;

import java.io.File;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** What makes up for Hadoop's native library in real HBase: LZ4, ZSTD and {@link UnforkedFileSystem}. */
public final class Plugins {
  public static final String ZSTD_KEY = "hbase.io.compress.zstd.codec";
  public static final String ZSTD_CLASS = "org.apache.hadoop.hbase.io.compress.zstd.ZstdCodec";

  private Plugins() {}

  static void install(Server hbase) {
    hbase.environment("EXTRA_CLASSPATH", classPath()).setting(ZSTD_KEY, ZSTD_CLASS)
        .setting("fs.file.impl", UnforkedFileSystem.class.getName());
  }

  /** Our classes and the codecs' jars, out of this JVM's own class path. */
  public static String classPath() {
    return Stream.of(System.getProperty("java.class.path").split(File.pathSeparator))
        .filter(entry -> new File(entry).getName().matches("classes|(hbase-compression-zstd|zstd-jni|lz4-java)-.*"))
        .collect(Collectors.joining(File.pathSeparator));
  }
}
