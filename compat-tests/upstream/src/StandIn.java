package upstream;

import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.Set;
import javassist.util.proxy.ProxyFactory;
import javassist.util.proxy.ProxyObject;
import org.objenesis.ObjenesisHelper;

/** Makes an object that passes for one of HBase's server classes, without running its constructor. */
class StandIn {
  /**
   * A call goes to the public method of `backing` that has the same signature. Without one it fails the test,
   * unless its name is in `inherited`: overloads that only rearrange arguments keep HBase's code.
   */
  static <T> T of(Class<T> type, Object backing, String... inherited) {
    ProxyFactory factory = new ProxyFactory();
    factory.setSuperclass(type);
    factory.setFilter(method -> !method.getName().equals("finalize") && !method.isDefault());
    Object proxy = ObjenesisHelper.newInstance(factory.createClass());
    ((ProxyObject) proxy).setHandler((self, method, original, args) -> {
      try {
        Method target = find(backing, method);
        if (target != null) return target.invoke(backing, args);
        if (Set.of(inherited).contains(method.getName())) return original.invoke(self, args);
      } catch (InvocationTargetException e) {
        throw e.getCause();
      }
      throw Main.unreachable(type.getSimpleName() + "." + method.getName());
    });
    return type.cast(proxy);
  }

  private static Method find(Object backing, Method like) {
    try {
      Method method = backing.getClass().getMethod(like.getName(), like.getParameterTypes());
      method.setAccessible(true);
      return method;
    } catch (NoSuchMethodException e) {
      return null;
    }
  }
}
