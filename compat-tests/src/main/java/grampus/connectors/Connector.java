package grampus.connectors;

import grampus.harness.Checkout;
import grampus.harness.Child;
import grampus.harness.Plugins;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** One program of {@code compat-tests/connectors}, with the jars and the JDK that its tool needs. */
public record Connector(String name, String mainClass, int jdk, List<Jars> jars) {
  private static final Path SOURCES = Checkout.path("compat-tests/connectors");

  private static final Jars SPARK_ITSELF =
      Jars.of("org.apache.spark:spark-sql_2.12:3.5.6", "org.apache.spark:spark-streaming_2.12:3.5.6");
  private static final Jars HBASE_SPARK = Jars.of("org.apache.hbase.connectors.spark:hbase-spark:1.0.1");
  /** The connector cannot build its filter with a later client, nor can a later HBase read it. */
  private static final String SPARK_HBASE_VERSION = "2.5.7-hadoop3";
  /** What Spark, under any program, runs on. */
  public static final List<Jars> SPARK = List.of(SPARK_ITSELF, HBASE_SPARK.only("hbase-spark.*"),
      Jars.of("org.apache.hbase:hbase-shaded-mapreduce:" + SPARK_HBASE_VERSION, "org.slf4j:slf4j-nop:1.7.36")
          .only("(hbase-shaded-mapreduce|opentelemetry|slf4j-nop).*"));

  private static final Jars MAPREDUCE = Jars.of("org.apache.hbase:hbase-mapreduce:2.6.1-hadoop3",
      "org.apache.hadoop:hadoop-mapreduce-client-jobclient:3.3.5", "ch.qos.reload4j:reload4j:1.2.22",
      "org.slf4j:slf4j-reload4j:1.7.36");
  private static final Jars HIVE = Jars.of("org.apache.hive:hive-hbase-handler:3.1.3",
      "org.apache.hive:hive-metastore:3.1.3", "org.apache.hadoop:hadoop-client:3.1.0",
      "org.apache.hadoop:hadoop-common:3.1.0", "org.apache.hadoop:hadoop-auth:3.1.0",
      "org.apache.hadoop:hadoop-hdfs:3.1.0", "org.apache.hadoop:hadoop-mapreduce-client-core:3.1.0")
      .without("(jersey|log4j-1\\.2\\.1|slf4j-log4j12|apache-curator|servlet-api).*");
  /** From the plugin alone, Maven would choose versions of these that are too old for Drill, or for Java 17. */
  private static final Jars DRILL = Jars.of("org.apache.drill.contrib:drill-storage-hbase:1.21.1",
      "com.fasterxml.jackson.core:jackson-core:2.14.1", "com.fasterxml.jackson.core:jackson-databind:2.14.1",
      "com.fasterxml.jackson.core:jackson-annotations:2.14.1", "io.dropwizard.metrics:metrics-core:4.2.10",
      "org.apache.hadoop:hadoop-client:3.2.4", "org.apache.hadoop:hadoop-common:3.2.4",
      "org.apache.hadoop:hadoop-auth:3.2.4", "com.google.protobuf:protobuf-java:3.16.3",
      "org.apache.zookeeper:zookeeper:3.5.7", "org.slf4j:slf4j-simple:2.0.6")
      .without("(slf4j-log4j12|slf4j-reload4j|log4j-over-slf4j|netty-transport-native-epoll-4.1.45).*");

  public static final Connector TOKEN_JOB = new Connector("token-job", "TokenJob", 17, List.of(MAPREDUCE));

  static final List<Connector> ALL = List.of(
      new Connector("spark", "SparkJobs", 17, SPARK),
      new Connector("mapreduce", "MapReduceTools", 17, List.of(MAPREDUCE)),
      new Connector("hive", "HiveQueries", 8, List.of(HIVE)),
      new Connector("pig", "PigScripts", 17,
          List.of(MAPREDUCE, Jars.of("org.apache.pig:pig:0.18.0").without("(hadoop-|hbase-|slf4j|log4j).*"))),
      new Connector("drill", "DrillQueries", 17, List.of(DRILL)),
      new Connector("janusgraph", "Graph", 17,
          List.of(Jars.of("org.janusgraph:janusgraph-hbase:1.1.0", "org.apache.commons:commons-lang3:3.15.0"))),
      new Connector("thrift", "ThriftGateway", 17, List.of(Jars.of("org.apache.hbase:hbase-thrift:2.6.1"))),
      new Connector("rest", "RestGateway", 17,
          List.of(Jars.of("org.apache.hbase:hbase-rest:2.6.1").without("servlet-api-2.*"))));

  /** What {@code scripts/stock/hbase} must be told to serve this connector. Grampus needs nothing. */
  public Map<String, String> hbaseEnvironment() throws IOException {
    if (!jars.equals(SPARK)) {
      return Map.of();
    }
    String filter = Jars.classPath(List.of(HBASE_SPARK.only("(hbase-spark|scala-library).*")));
    return Map.of("HBASE_VERSION", SPARK_HBASE_VERSION, "EXTRA_CLASSPATH", Plugins.classPath() + ":" + filter);
  }

  /** Builds the program, and returns what runs it in an empty folder, with an hbase-site.xml that names the port. */
  public ProcessBuilder prepare(int zookeeperPort, String... jvmOptions) throws IOException {
    return prepare(SOURCES, zookeeperPort, jvmOptions);
  }

  /** The same, for a program in another folder. */
  public ProcessBuilder prepare(Path sources, int zookeeperPort, String... jvmOptions) throws IOException {
    Path home = Checkout.path("target/connectors/" + name);
    Child.run(new ProcessBuilder("rm", "-rf", home.toString()));
    Path classes = Files.createDirectories(home.resolve("classes"));
    Path work = Files.createDirectories(home.resolve("work"));
    Path temporary = Files.createDirectories(home.resolve("tmp"));
    String classPath = Jars.classPath(jars);
    Child.run(new ProcessBuilder("javac", "-J-XX:TieredStopAtLevel=1", "--release", "" + jdk, "-proc:none",
        "-Xprefer:source", "-cp", classPath, "-sourcepath", sources.toString(), "-d", classes.toString(),
        sources.resolve(mainClass + ".java").toString()));
    // Beyond the port, these only keep local jobs inside the folder, and have their end noticed at once.
    Child.run(new ProcessBuilder(Checkout.path("scripts/stock/site").toString(), classes.toString(),
        "" + zookeeperPort, "hadoop.tmp.dir=" + temporary, "hbase.fs.tmp.dir=" + temporary,
        "mapreduce.jobtracker.staging.root.dir=" + temporary, "mapreduce.client.completion.pollinterval=50",
        "mapreduce.client.progressmonitor.pollinterval=50", "mapreduce.task.io.sort.mb=8"));

    List<String> command = new ArrayList<>(launcher());
    command.addAll(List.of(jvmOptions));
    command.addAll(List.of("-Xmx1g", "-XX:+UseSerialGC", "-Djava.io.tmpdir=" + temporary,
        "-Dgrampus.manual=" + Checkout.path("docs/connectors.md"), "-cp", classes + ":" + classPath, mainClass));
    ProcessBuilder builder = new ProcessBuilder(command).directory(work.toFile());
    builder.environment().putAll(Map.of("SPARK_LOCAL_IP", "127.0.0.1", "DRILL_HOST_NAME", "127.0.0.1"));
    return builder;
  }

  private List<String> launcher() throws IOException {
    if (jdk == 8) {
      List<String> printed = Child.run(new ProcessBuilder(Checkout.path("scripts/jdk8").toString())).lines().toList();
      return List.of(printed.get(printed.size() - 1));
    }
    return List.of("java", "@" + Checkout.path("scripts/stock/jvm.options"),
        "--add-opens=java.base/java.lang.invoke=ALL-UNNAMED", "--add-opens=java.base/sun.util.calendar=ALL-UNNAMED");
  }
}
