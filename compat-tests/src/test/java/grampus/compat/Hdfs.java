package grampus.compat;

import grampus.harness.Checkout;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Path;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hdfs.MiniDFSCluster;

/** This JVM's one HDFS, on loopback. */
final class Hdfs {
  private static Hdfs instance;

  private final MiniDFSCluster cluster;

  private Hdfs() throws IOException {
    Path folder = Checkout.newFolder("hdfs");
    cluster = new MiniDFSCluster.Builder(new Configuration(), folder.toFile()).build();
    Runtime.getRuntime().addShutdownHook(new Thread(() -> Checkout.deleteFolder(folder)));
    cluster.waitActive();
  }

  static synchronized Hdfs shared() throws IOException {
    if (instance == null) {
      instance = new Hdfs();
    }
    return instance;
  }

  URI uri() {
    return cluster.getURI();
  }
}
