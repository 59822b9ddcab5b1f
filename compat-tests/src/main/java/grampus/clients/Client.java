package grampus.clients;

import grampus.harness.Checkout;
import grampus.harness.Child;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** One program of {@code compat-tests/clients}, bound to one version of a client library. */
record Client(String name, Scope scope, Installer installer) {
  enum Scope {
    /** The program creates and drops its table. */
    WHOLE_LIFE,
    /** The stock client creates and drops the table for it. */
    DATA_ONLY
  }

  interface Installer {
    /** Builds the program in a folder and returns the command that runs it. */
    List<String> install(Path folder) throws IOException;
  }

  private static final Path SOURCES = Checkout.path("compat-tests/clients");

  static List<Client> all() {
    List<Client> clients = new ArrayList<>();
    String stock = "org.apache.hbase:hbase-client:";
    clients.add(new Client("hbase-client-1.4.14", Scope.DATA_ONLY, java(stock + "1.4.14", "ReadWrite")));
    for (String version : List.of("2.0.6", "2.4.18", "2.6.4-hadoop3", "3.0.0-beta-1")) {
      String name = "hbase-client-" + version;
      clients.add(new Client(name + "-blocking", Scope.WHOLE_LIFE, java(stock + version, "Blocking")));
      clients.add(new Client(name + "-async", Scope.WHOLE_LIFE, java(stock + version, "Async")));
    }
    clients.add(new Client("asynchbase-1.8.2", Scope.DATA_ONLY, java("org.hbase:asynchbase:1.8.2", "Asynchbase")));
    clients.add(new Client("gohbase", Scope.WHOLE_LIFE, Client::go));
    clients.add(new Client("hbase-driver", Scope.WHOLE_LIFE, Client::python));
    return clients;
  }

  /** Builds the program under target/ and returns the command that runs it. */
  List<String> install() throws IOException {
    return installer.install(Files.createDirectories(Checkout.path("target/clients/" + name)));
  }

  private static Installer java(String artifact, String mainClass) {
    return folder -> {
      String jars = Child.run(new ProcessBuilder(Checkout.path("scripts/stock/classpath").toString(), artifact));
      Path sources = SOURCES.resolve("java");
      Child.run(new ProcessBuilder("javac", "-proc:none", "-Xprefer:source", "-cp", jars, "-sourcepath",
          sources.toString(), "-d", folder.toString(), sources.resolve(mainClass + ".java").toString()));
      return List.of("java", "@" + Checkout.path("scripts/stock/jvm.options"), "-XX:TieredStopAtLevel=1", "-cp",
          folder + ":" + jars, mainClass);
    };
  }

  private static List<String> go(Path folder) throws IOException {
    String program = folder.resolve("main").toString();
    // Without -modcacherw the modules are read-only, and target/ could not be deleted.
    ProcessBuilder build = new ProcessBuilder("go", "build", "-modcacherw", "-buildvcs=false", "-o", program);
    build.environment().put("GOMODCACHE", folder.resolve("modules").toString());
    Child.run(build.directory(SOURCES.resolve("gohbase").toFile()));
    return List.of(program);
  }

  private static List<String> python(Path folder) throws IOException {
    Path sources = SOURCES.resolve("hbase-driver");
    String python = folder.resolve("bin/python").toString();
    Child.run(new ProcessBuilder("python3", "-m", "venv", folder.toString()));
    Child.run(new ProcessBuilder(python, "-m", "pip", "install", "-r", sources.resolve("requirements.txt").toString()));
    return List.of(python, sources.resolve("main.py").toString());
  }
}
