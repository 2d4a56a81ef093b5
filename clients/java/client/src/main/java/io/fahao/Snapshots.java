package io.fahao;

import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.WeakHashMap;
import java.util.logging.Level;
import java.util.logging.Logger;

/** The hooks of CRaC and AWS Lambda's SnapStart, which start many processes from one image. */
final class Snapshots {
  /** Something that no two processes may have. */
  interface Holder {
    void dropHeld();
  }

  private static final Logger LOG = Logger.getLogger("io.fahao");

  /** Each has the same classes. Hearing of a snapshot twice does no harm. */
  private static final String[] PACKAGES = {
    "com.amazonaws.services.lambda.crac", "jdk.crac", "javax.crac", "org.crac"
  };

  private static final Set<Holder> HOLDERS = Collections.newSetFromMap(new WeakHashMap<>());

  /** A context refers to its resources only weakly. */
  private static final List<Object> RESOURCES = new ArrayList<>();

  private static volatile boolean isUnderWay;

  static {
    for (String name : PACKAGES) {
      try {
        register(name);
      } catch (ClassNotFoundException e) {
        LOG.finer("this runtime has no " + name);
      } catch (ReflectiveOperationException e) {
        LOG.log(Level.WARNING, name + " takes no hook; call dropHeld() before a snapshot", e);
      }
    }
  }

  private Snapshots() {}

  static synchronized void watch(Holder holder) {
    HOLDERS.add(holder);
  }

  /**
   * Nothing is held meanwhile, since other hooks and threads may draw between ours and the image.
   */
  static boolean isUnderWay() {
    return isUnderWay;
  }

  private static void register(String name) throws ReflectiveOperationException {
    Class<?> resource = Class.forName(name + ".Resource");
    Class<?> context = Class.forName(name + ".Context");
    Method global;
    try {
      global = context.getMethod("getGlobalContext");
    } catch (NoSuchMethodException older) {
      global = Class.forName(name + ".Core").getMethod("getGlobalContext");
    }
    Object hooks =
        Proxy.newProxyInstance(
            resource.getClassLoader(), new Class<?>[] {resource}, Snapshots::invoke);
    RESOURCES.add(hooks);
    context.getMethod("register", resource).invoke(global.invoke(null), hooks);
  }

  private static Object invoke(Object hooks, Method method, Object[] arguments) {
    switch (method.getName()) {
      case "beforeCheckpoint":
        isUnderWay = true;
        holders().forEach(Holder::dropHeld);
        return null;
      case "afterRestore":
        holders().forEach(Holder::dropHeld);
        isUnderWay = false;
        return null;
      case "equals":
        return hooks == arguments[0];
      case "hashCode":
        return System.identityHashCode(hooks);
      default:
        return "fahao";
    }
  }

  private static synchronized List<Holder> holders() {
    return new ArrayList<>(HOLDERS);
  }
}
