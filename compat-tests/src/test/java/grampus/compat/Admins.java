package grampus.compat;

import static org.apache.hadoop.hbase.util.Bytes.toBytes;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.io.IOException;
import java.lang.reflect.Array;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.stream.Stream;
import org.apache.hadoop.hbase.RegionMetrics;
import org.apache.hadoop.hbase.ServerName;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.AsyncAdmin;
import org.apache.hadoop.hbase.client.AsyncConnection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.RegionInfo;
import org.apache.hadoop.hbase.util.Bytes;
import org.junit.jupiter.api.Named;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.params.provider.Arguments;

/** Puts {@link AsyncAdmin} behind the blocking interface, so that one test drives both. Also their helpers. */
final class Admins {
  private static final Map<Fixture, AsyncAdmin> SHARED = new HashMap<>();

  private Admins() {}

  /** The arguments of {@link OnEveryAdmin}. */
  static List<Arguments> shared() throws IOException {
    List<Arguments> arguments = new ArrayList<>();
    for (Fixture hbase : Fixture.shared()) {
      arguments.add(Arguments.of(hbase, Named.of("blocking", hbase.admin)));
      arguments.add(Arguments.of(hbase, Named.of("async", awaited(async(hbase)))));
    }
    return arguments;
  }

  /** For a fixture that stays open until the JVM ends. */
  static AsyncAdmin async(Fixture hbase) {
    return SHARED.computeIfAbsent(hbase, key -> connect(hbase).getAdmin());
  }

  static AsyncConnection connect(Fixture hbase) {
    return ConnectionFactory.createAsyncConnection(hbase.configuration()).join();
  }

  /** A method that the async admin lacks, with those parameters, is an error. */
  static Admin awaited(AsyncAdmin admin) {
    InvocationHandler handler = (proxy, method, arguments) -> {
      try {
        Method twin = AsyncAdmin.class.getMethod(method.getName(), method.getParameterTypes());
        return convert(((CompletableFuture<?>) twin.invoke(admin, arguments)).join(), method.getReturnType());
      } catch (CompletionException | InvocationTargetException e) {
        throw e.getCause();
      }
    };
    return (Admin) Proxy.newProxyInstance(Admin.class.getClassLoader(), new Class<?>[] {Admin.class}, handler);
  }

  /** For what HBase does after it has answered. */
  static <T> void await(T expected, Callable<T> actual) throws Exception {
    for (int tries = 0; tries < 3000 && !expected.equals(actual.call()); tries++) {
      Thread.sleep(20);
    }
    assertEquals(expected, actual.call());
  }

  /** Clients wrap some exceptions, so any in the chain may be the one. Returns its message. */
  static String assertFails(Class<? extends Throwable> expected, Executable call) {
    Throwable thrown = assertThrows(Throwable.class, call);
    return Stream.iterate(thrown, Objects::nonNull, Throwable::getCause).filter(expected::isInstance).findFirst()
        .orElseThrow(() -> new AssertionError("expected " + expected.getName(), thrown)).getMessage();
  }

  /** That of the table's first region. */
  static ServerName serverOf(Fixture hbase, TableName table) throws IOException {
    return hbase.connection.getRegionLocator(table).getRegionLocation(new byte[0], true).getServerName();
  }

  static ServerName anyServer(Admin admin) throws IOException {
    return admin.getRegionServers().iterator().next();
  }

  /** As all the servers list them. */
  static List<RegionInfo> openRegions(Admin admin) throws IOException {
    List<RegionInfo> regions = new ArrayList<>();
    for (ServerName server : admin.getRegionServers()) {
      regions.addAll(admin.getRegions(server));
    }
    return regions;
  }

  static List<String> startKeys(Admin admin, TableName table) throws IOException {
    return admin.getRegions(table).stream().filter(region -> !region.isSplit())
        .map(region -> Bytes.toStringBinary(region.getStartKey())).sorted().toList();
  }

  static byte[] regionName(Fixture hbase, TableName table, String row) throws IOException {
    return hbase.connection.getRegionLocator(table).getRegionLocation(toBytes(row), true).getRegion().getRegionName();
  }

  static int storeFiles(Admin admin, TableName table) throws IOException {
    int files = 0;
    for (ServerName server : admin.getRegionServers()) {
      files += admin.getRegionMetrics(server, table).stream().mapToInt(RegionMetrics::getStoreFileCount).sum();
    }
    return files;
  }

  private static Object convert(Object answer, Class<?> type) {
    if (answer instanceof Optional<?> time) {
      return time.isPresent() ? time.get() : (Object) 0L;
    }
    if (answer instanceof List<?> list && type.isArray()) {
      return list.toArray((Object[]) Array.newInstance(type.getComponentType(), 0));
    }
    return answer;
  }
}
