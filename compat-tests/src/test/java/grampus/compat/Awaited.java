package grampus.compat;

import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import org.apache.hadoop.hbase.client.AsyncTable;
import org.apache.hadoop.hbase.client.Row;
import org.apache.hadoop.hbase.client.Table;

/** Puts the async client behind the blocking interface, so that one test drives both. */
final class Awaited {
  private Awaited() {}

  static Table table(AsyncTable<?> table) {
    InvocationHandler handler = (proxy, method, arguments) -> {
      try {
        return call(table, method, arguments);
      } catch (CompletionException | InvocationTargetException e) {
        throw e.getCause();
      }
    };
    return (Table) Proxy.newProxyInstance(Table.class.getClassLoader(), new Class<?>[] {Table.class}, handler);
  }

  private static Object call(AsyncTable<?> table, Method method, Object[] arguments)
      throws ReflectiveOperationException {
    if (method.getName().equals("batch")) {
      List<Row> actions = ((List<?>) arguments[0]).stream().map(Row.class::cast).toList();
      return table.batchAll(actions).join().toArray((Object[]) arguments[1]);
    }
    Object answer = AsyncTable.class.getMethod(method.getName(), method.getParameterTypes()).invoke(table, arguments);
    return answer instanceof CompletableFuture<?> future ? future.join() : answer;
  }
}
