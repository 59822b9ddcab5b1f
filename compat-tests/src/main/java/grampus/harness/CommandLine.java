package grampus.harness;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** Runs commands as a user would, with {@code grampus} on the path and this JVM's MinIO for S3. */
public final class CommandLine {
  private CommandLine() {}

  /** Returns what it printed, or throws that if it failed. */
  public static String run(String line, Map<String, String> variables) throws IOException {
    ProcessBuilder builder = builder(List.of("bash", "-c", "grampus() { \"$BINARY\" \"$@\"; }; " + line));
    builder.environment().put("BINARY", Checkout.grampusBinary().toString());
    builder.environment().putAll(variables);
    return Child.run(builder);
  }

  /** The {@code s3a:} URI of a prefix in MinIO's bucket. */
  public static String inBucket(String prefix) {
    return "s3a://" + Minio.BUCKET + "/" + prefix;
  }

  /** Copies a folder's files to a prefix. Their names must need no escape in a URL, other than for '='. */
  public static void upload(Path folder, String prefix) throws IOException {
    Map<String, String> s3 = Minio.shared().clientEnvironment();
    List<String> command = curl();
    try (Stream<Path> paths = Files.walk(folder)) {
      // HBase's own WALs have '%' and ',' in their names, and are of no use to a copy.
      for (Path file : paths.filter(Files::isRegularFile).filter(path -> !path.toString().contains("%")).toList()) {
        String key = folder.relativize(file).toString().replace("=", "%3D");
        command.addAll(List.of("--upload-file", file.toString(),
            String.join("/", s3.get("AWS_ENDPOINT_URL"), Minio.BUCKET, prefix, key)));
      }
    }
    Child.run(builder(command));
  }

  /** The milliseconds that each of so many GETs of an {@code s3://} URL takes through a proxy, on one connection. */
  public static double[] timeGets(BucketProxy proxy, String object, int times) throws IOException {
    List<String> command = curl();
    command.addAll(List.of("--write-out", "%{time_total}\\n"));
    for (int i = 0; i < times; i++) {
      command.addAll(List.of("--output", "/dev/null", object.replace("s3:/", proxy.endpoint())));
    }
    return Child.run(builder(command)).lines().mapToDouble(seconds -> 1e3 * Double.parseDouble(seconds)).toArray();
  }

  private static List<String> curl() {
    Map<String, String> s3 = Minio.shared().clientEnvironment();
    return new ArrayList<>(List.of("curl", "--fail-early", "--fail-with-body", "--silent",
        "--noproxy", "*", "--aws-sigv4", "aws:amz:us-east-1:s3", "--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD",
        "--user", s3.get("AWS_ACCESS_KEY_ID") + ":" + s3.get("AWS_SECRET_ACCESS_KEY")));
  }

  private static ProcessBuilder builder(List<String> command) {
    ProcessBuilder builder = new ProcessBuilder(command);
    builder.environment().keySet().removeIf(key -> key.matches("(AWS|GRAMPUS|HADOOP)_.*"));
    builder.environment().putAll(Minio.shared().clientEnvironment());
    return builder;
  }
}
