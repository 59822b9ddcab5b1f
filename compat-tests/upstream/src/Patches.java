package upstream;

import java.util.Arrays;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import javassist.ClassPool;
import javassist.CtClass;
import javassist.CtMethod;
import javassist.NotFoundException;

/** Every change made to HBase and JUnit, applied before their classes load. No test class is changed. */
class Patches {
  private static final ClassPool POOL = ClassPool.getDefault();
  private static final Set<CtClass> changed = new LinkedHashSet<>();

  static void apply() throws Exception {
    POOL.importPackage("upstream");
    for (var m : find("org.junit.runners.BlockJUnit4ClassRunner", "methodBlock")) m.insertAfter("$_ = Main.timed($_);");
    for (var m : find("org.junit.runners.BlockJUnit4ClassRunner", "possiblyExpectingExceptions")) {
      m.insertAfter("$_ = Main.counted($_);");
    }
    replace("SystemExitRule", "apply", "return $1;"); // Main must be able to halt.
    before("ipc.AbstractRpcClient", "callMethod", "Cluster.onCall($1.getName());");

    // Poll for the end of a procedure at a steady pace: backing off would be most of the run time.
    replace("client.HBaseAdmin", "getPauseTime", "return 25L;");
    before("client.RawAsyncHBaseAdmin", "getProcedureResult", "$3 = 0;");

    before("client.HBaseAdmin", "createTableAsync", "if ($1 != null) $1 = Cluster.adapt($1);");

    // Classes load in the order of their first patch, so this superclass leads.
    replace("HBaseZKTestingUtility", "startMiniZKCluster", "throw Main.unreachable(\"startMiniZKCluster\");");
    // All overloads end in the one that takes an option object.
    replace("HBaseTestingUtility", "startMiniCluster(Lorg", "return Cluster.attach($0, $1);");
    replace("HBaseTestingUtility", "shutdownMiniCluster", "Cluster.detach($0);");
    replace("HBaseTestingUtility", "explainTableAvailability", "return $1 + \" is not available\";");
    replace("HBaseTestingUtility", "ensureSomeRegionServersAvailable", "return false;");
    for (String name : List.of("startMiniHBaseCluster", "shutdownMiniHBaseCluster", "restartHBaseCluster",
      "startMiniDFSCluster")) {
      replace("HBaseTestingUtility", name, "throw Main.unreachable(\"" + name + "\");");
    }
    replace("LocalHBaseCluster", "addMaster", "throw Main.unreachable(\"LocalHBaseCluster\");");
    replace("regionserver.HRegion", "createHRegion(Lorg/apache/hadoop/hbase", "return RemoteRegion.create($1, $4);");
    replace("regionserver.HRegion", "newHRegion", "throw Main.unreachable(\"a region on local files\");");
    replace("HBaseTestingUtility", "createWal", "return null;");

    // HBase's directory layout is its own business: neither list it, check it nor tidy it.
    replace("util.CommonFSUtils", "logFileSystemState", "");
    replace("snapshot.SnapshotTestingUtils", "confirmSnapshotValid", "");
    replace("snapshot.SnapshotTestingUtils", "deleteArchiveDirectory", "");
    replace("util.FSTableDescriptors",
      "getTableDescriptorFromFs(Lorg/apache/hadoop/fs/FileSystem;Lorg/apache/hadoop/fs/Path;)",
      "return Cluster.descriptor($2);");
    // Likewise its private znodes.
    replace("ZKNamespaceManager", "start", "");
    replace("ZKNamespaceManager", "list", "return Cluster.namespaces();");
    replace("ZKNamespaceManager", "get", "return Cluster.namespace($1);");

    for (CtClass type : changed) type.toClass(Patches.class.getClassLoader(), null);
  }

  private static void replace(String type, String method, String body) throws Exception {
    for (var m : find(Main.HBASE + type, method)) m.setBody("{" + body + "}");
  }

  private static void before(String type, String method, String code) throws Exception {
    for (var m : find(Main.HBASE + type, method)) m.insertBefore(code);
  }

  /** The overloads of a method, narrowed by the start of a JVM descriptor if one follows the name. */
  private static List<CtMethod> find(String type, String method) throws Exception {
    String prefix = method.contains("(") ? method : method + "(";
    changed.add(POOL.get(type));
    var found = Arrays.stream(POOL.get(type).getDeclaredMethods())
      .filter(m -> (m.getName() + m.getSignature()).startsWith(prefix)).toList();
    if (found.isEmpty()) throw new NotFoundException(type + "." + method);
    return found;
  }
}
