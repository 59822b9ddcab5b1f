package grampus.harness;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;

/** This JVM's one MinIO server: on loopback, with static keys and one bucket. */
final class Minio {
  static final String BUCKET = "grampus";
  private static final String ACCESS_KEY = "grampus-test";
  private static final String SECRET_KEY = "grampus-test-secret";
  private static Minio instance;

  private final int port = Loopback.freePorts(1);
  private final Path drive;
  private final Child child;

  private Minio() throws IOException {
    Path folder = Checkout.newFolder("minio");
    drive = folder.resolve("drive");
    // MinIO takes each folder on its drive for a bucket.
    Files.createDirectories(drive.resolve(BUCKET));
    ProcessBuilder builder = new ProcessBuilder(Checkout.tool("minio"), "server", "--quiet",
        "--address", Loopback.HOST + ":" + port, "--certs-dir", folder.resolve("certs").toString(), drive.toString());
    builder.environment().putAll(Map.of("MINIO_ROOT_USER", ACCESS_KEY, "MINIO_ROOT_PASSWORD", SECRET_KEY,
        "MINIO_UPDATE", "off", "MINIO_BROWSER", "off"));
    child = new Child(builder, folder.resolve("log"));
    Runtime.getRuntime().addShutdownHook(new Thread(() -> {
      child.kill();
      Checkout.deleteFolder(folder);
    }));
    child.awaitReady(() -> Loopback.answersOk(port, "/minio/health/cluster"));
  }

  static synchronized Minio shared() {
    if (instance == null) {
      try {
        instance = new Minio();
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }
    return instance;
  }

  int port() {
    return port;
  }

  long pid() {
    return child.pid();
  }

  /** Where the objects under a prefix lie, each as a folder of MinIO's own files. */
  Path folder(String prefix) {
    return drive.resolve(BUCKET).resolve(prefix);
  }

  /** What points an S3 client at this server and at nothing else. */
  Map<String, String> clientEnvironment() {
    return Map.of("AWS_ENDPOINT_URL", "http://" + Loopback.HOST + ":" + port, "AWS_REGION", "us-east-1",
        "AWS_ACCESS_KEY_ID", ACCESS_KEY, "AWS_SECRET_ACCESS_KEY", SECRET_KEY);
  }
}
