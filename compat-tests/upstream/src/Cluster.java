package upstream;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.EnumSet;
import java.util.List;
import java.util.NavigableSet;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hbase.ClusterMetrics;
import org.apache.hadoop.hbase.Coprocessor;
import org.apache.hadoop.hbase.HBaseTestingUtility;
import org.apache.hadoop.hbase.HConstants;
import org.apache.hadoop.hbase.MetaTableAccessor;
import org.apache.hadoop.hbase.MiniHBaseCluster;
import org.apache.hadoop.hbase.NamespaceDescriptor;
import org.apache.hadoop.hbase.ServerName;
import org.apache.hadoop.hbase.StartMiniClusterOption;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.ClusterConnection;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.RegionInfo;
import org.apache.hadoop.hbase.client.TableDescriptor;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;
import org.apache.hadoop.hbase.client.TableState;
import org.apache.hadoop.hbase.master.HMaster;
import org.apache.hadoop.hbase.master.MasterFileSystem;
import org.apache.hadoop.hbase.master.TableStateManager;
import org.apache.hadoop.hbase.master.assignment.AssignmentManager;
import org.apache.hadoop.hbase.master.cleaner.HFileCleaner;
import org.apache.hadoop.hbase.regionserver.HRegion;
import org.apache.hadoop.hbase.regionserver.HRegionServer;
import org.apache.hadoop.hbase.regionserver.RSRpcServices;
import org.apache.hadoop.hbase.util.CommonFSUtils;
import org.apache.hadoop.hbase.util.DefaultEnvironmentEdge;
import org.apache.hadoop.hbase.util.EnvironmentEdgeManager;
import org.apache.hadoop.hbase.util.JVMClusterUtil.RegionServerThread;
import org.apache.hadoop.hbase.util.Threads;
import org.apache.hadoop.hbase.zookeeper.ZKWatcher;
import org.apache.hadoop.hbase.zookeeper.ZNodePaths;

/** Stands in for the mini cluster, answering from the external one through the public client API. */
public class Cluster {
  static final AtomicLong calls = new AtomicLong();
  private static Connection connection;
  private static HBaseTestingUtility attached;
  private final HBaseTestingUtility util;

  private Cluster(HBaseTestingUtility util) { this.util = util; }

  public static MiniHBaseCluster attach(HBaseTestingUtility util, StartMiniClusterOption option) throws Exception {
    if (attached != null) throw Main.unreachable("a second cluster");
    if (option.getMasterClass() != null || option.getRsClass() != null) throw Main.unreachable("a server subclass");
    wipe();
    // The registries that bypass ZooKeeper start from this address.
    util.getConfiguration().set(HConstants.MASTER_ADDRS_KEY, masterName().getAddress().toString());
    // Coprocessors named in a test's settings never reach the server. This one is only checked for having started.
    String observer = util.getConfiguration().get("hbase.coprocessor.master.classes", "");
    if (observer.endsWith("Parallel$MyMasterObserver")) {
      ((Coprocessor) Class.forName(observer).getConstructor().newInstance()).start(null);
    }
    MiniHBaseCluster cluster = StandIn.of(MiniHBaseCluster.class, new Cluster(util));
    util.setHBaseCluster(cluster);
    attached = util;
    return cluster;
  }

  public static void detach(HBaseTestingUtility util) throws IOException {
    util.closeConnection();
    attached = null;
  }

  /** Sees every RPC that this JVM sends. */
  public static void onCall(String method) {
    if (Set.of("Shutdown", "StopMaster", "StopServer").contains(method)) throw Main.unreachable(method);
    calls.incrementAndGet();
    // A test that installs its own clock counts on the server never stamping two writes alike.
    boolean ownClock = !(EnvironmentEdgeManager.getDelegate() instanceof DefaultEnvironmentEdge);
    if (ownClock && (method.equals("Mutate") || method.equals("Multi"))) Threads.sleep(1);
  }

  /** Asks in one table's schema for what the mini cluster grants to all, so that the server needs no setting. */
  public static TableDescriptor adapt(TableDescriptor schema) throws IOException {
    var adapted = TableDescriptorBuilder.newBuilder(schema);
    if (schema.getTableName().getNameAsString().startsWith("testMultiRowMutation")) {
      return adapted.setCoprocessor(Main.HBASE + "coprocessor.MultiRowMutationEndpoint").build();
    }
    boolean tinyBlocks = Arrays.stream(schema.getColumnFamilies()).anyMatch(family -> family.getBlocksize() < 1024);
    return tinyBlocks ? adapted.setValue("hbase.table.sanity.checks", "false").build() : schema;
  }

  /** The namespaces that HBase would mirror in ZooKeeper. */
  public static NavigableSet<NamespaceDescriptor> namespaces() throws IOException {
    var spaces = new TreeSet<>(NamespaceDescriptor.NAMESPACE_DESCRIPTOR_COMPARATOR);
    spaces.addAll(List.of(admin().listNamespaceDescriptors()));
    return spaces;
  }

  public static NamespaceDescriptor namespace(String name) throws IOException {
    return namespaces().stream().filter(space -> space.getName().equals(name)).findAny().orElse(null);
  }

  /** The rig's own connection, untouched by the settings of a test. */
  static synchronized Connection connection() throws IOException {
    if (connection == null) connection = ConnectionFactory.createConnection();
    return connection;
  }

  static Admin admin() throws IOException { return connection().getAdmin(); }

  /** The schema that HBase would keep in this directory. */
  public static TableDescriptor descriptor(Path tableDir) throws IOException {
    return admin().getDescriptor(CommonFSUtils.getTableName(tableDir));
  }

  /** Makes the server look new. Only tables must go: a server may lack the other features. */
  static void wipe() throws Exception {
    Admin admin = admin();
    drop(admin.listTableNames());
    attempt(() -> { for (var snapshot : admin.listSnapshots()) admin.deleteSnapshot(snapshot.getName()); });
    attempt(() -> {
      for (var space : admin.listNamespaceDescriptors()) {
        if (!NamespaceDescriptor.RESERVED_NAMESPACES.contains(space.getName())) admin.deleteNamespace(space.getName());
      }
    });
    attempt(() -> { for (var peer : admin.listReplicationPeers()) admin.removeReplicationPeer(peer.getPeerId()); });
    attempt(() -> admin.splitSwitch(true, false));
    attempt(() -> admin.mergeSwitch(true, false));
    attempt(() -> admin.balancerSwitch(true, false));
  }

  static void drop(TableName... tables) throws Exception {
    Admin admin = admin();
    List<Future<Void>> steps = new ArrayList<>();
    for (TableName table : tables) if (!admin.isTableDisabled(table)) steps.add(admin.disableTableAsync(table));
    for (var step : steps) step.get();
    steps.clear();
    for (TableName table : tables) steps.add(admin.deleteTableAsync(table));
    for (var step : steps) step.get();
  }

  private interface Step { void run() throws IOException; }

  private static void attempt(Step step) {
    try {
      step.run();
    } catch (IOException e) {
      System.err.println("clean-up skipped: " + e);
    }
  }

  private static ServerName masterName() throws IOException {
    return admin().getClusterMetrics(EnumSet.of(ClusterMetrics.Option.MASTER)).getMasterName();
  }

  // From here on, the methods of MiniHBaseCluster that have a public equivalent.

  public boolean isDistributedCluster() { return true; }
  public boolean waitForActiveAndReadyMaster() throws IOException { return masterName() != null; }
  public Configuration getConfiguration() { return util.getConfiguration(); }
  public Configuration getConf() { return util.getConfiguration(); }
  public ClusterMetrics getClusterMetrics() throws IOException { return admin().getClusterMetrics(); }
  public List<HRegion> getRegions(byte[] table) throws IOException { return getRegions(TableName.valueOf(table)); }
  public List<HRegion> findRegionsForTable(TableName table) throws IOException { return getRegions(table); }
  public void flushcache() throws IOException { for (var table : admin().listTableNames()) flushcache(table); }

  public void flushcache(TableName table) throws IOException {
    for (var region : getRegions(table)) region.flush(true);
  }

  public void compact(boolean major) throws IOException { for (var t : admin().listTableNames()) compact(t, major); }

  public void compact(TableName table, boolean major) throws IOException {
    for (var r : getRegions(table)) r.compact(major);
  }

  public int getNumLiveRegionServers() throws IOException { return servers().size(); }
  public HRegionServer getRegionServer(int index) throws IOException { return servers().get(index); }
  public List<RegionServerThread> getLiveRegionServerThreads() throws IOException { return getRegionServerThreads(); }

  public List<HRegion> getRegions(TableName table) throws IOException {
    List<HRegion> regions = new ArrayList<>();
    for (HRegionServer server : servers()) regions.addAll(server.getRegions(table));
    return regions;
  }

  public int getServerWith(byte[] region) throws IOException {
    List<HRegionServer> servers = servers();
    for (int i = 0; i < servers.size(); i++) if (servers.get(i).getOnlineRegion(region) != null) return i;
    return -1;
  }

  public List<RegionServerThread> getRegionServerThreads() throws IOException {
    return servers().stream().map(server -> StandIn.of(RegionServerThread.class, new Object() {
      public HRegionServer getRegionServer() { return server; }
    })).toList();
  }

  public HMaster getMaster() {
    return StandIn.of(HMaster.class, new Object() {
      public ServerName getServerName() throws IOException { return masterName(); }

      public TableStateManager getTableStateManager() {
        return StandIn.of(TableStateManager.class, new Object() {
          public boolean isTableState(TableName table, TableState.State[] states) throws IOException {
            return MetaTableAccessor.getTableState(connection(), table).inStates(states);
          }
        });
      }

      public HFileCleaner getHFileCleaner() {
        return StandIn.of(HFileCleaner.class, new Object() {
          public void choreForTesting() throws IOException { admin().runCleanerChore(); }
        });
      }

      /** Only enough to construct the namespace watcher that Patches keeps idle. */
      public ZKWatcher getZooKeeper() {
        return StandIn.of(ZKWatcher.class, new Object() {
          public ZNodePaths getZNodePaths() { return new ZNodePaths(util.getConfiguration()); }
        });
      }

      public AssignmentManager getAssignmentManager() {
        return StandIn.of(AssignmentManager.class, new Object() {
          public boolean hasRegionsInTransition() throws IOException {
            var wanted = EnumSet.of(ClusterMetrics.Option.REGIONS_IN_TRANSITION);
            return !admin().getClusterMetrics(wanted).getRegionStatesInTransition().isEmpty();
          }
        });
      }

      /** An empty directory, for tests to hand to the layout helpers that Patches turns off. */
      public MasterFileSystem getMasterFileSystem() {
        return StandIn.of(MasterFileSystem.class, new Object() {
          public Path getRootDir() { return util.getDataTestDir(); }
          public FileSystem getFileSystem() throws IOException { return util.getTestFileSystem(); }
          public void logFileSystemState(org.slf4j.Logger log) {}
        });
      }
    });
  }

  private static List<HRegionServer> servers() throws IOException {
    return admin().getRegionServers().stream().sorted().map(name -> StandIn.of(HRegionServer.class, new Object() {
      public ServerName getServerName() { return name; }

      public List<HRegion> getRegions(TableName table) throws IOException {
        return admin().getRegions(name).stream().filter(r -> r.getTable().equals(table)).map(RemoteRegion::of).toList();
      }

      public RSRpcServices getRSRpcServices() throws IOException {
        return StandIn.of(RSRpcServices.class, ((ClusterConnection) connection()).getAdmin(name));
      }

      public HRegion getOnlineRegion(byte[] region) throws IOException {
        return getRegion(RegionInfo.encodeRegionName(region));
      }

      public HRegion getRegion(String encodedName) throws IOException {
        return admin().getRegions(name).stream().filter(r -> r.getEncodedName().equals(encodedName))
          .map(RemoteRegion::of).findAny().orElse(null);
      }
    })).toList();
  }
}
