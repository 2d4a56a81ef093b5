package io.fahao;

import static io.fahao.testkit.MockServer.counter;
import static org.junit.jupiter.api.Assertions.*;

import com.amazonaws.services.lambda.crac.Context;
import com.amazonaws.services.lambda.crac.Core;
import com.amazonaws.services.lambda.crac.Resource;
import com.amazonaws.services.lambda.runtime.api.client.runtimeapi.JniHelper;
import io.fahao.testkit.MockServer;
import io.fahao.testkit.MockServer.Handler;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.Test;

/** Through the context of AWS Lambda's own runtime. */
class SnapshotsTest extends Fixture {
  private final Context<Resource> lambda = Core.getGlobalContext();

  static {
    // The context ends by clearing a DNS cache, in native code.
    JniHelper.load();
  }

  @Test
  void nothingIsHeldFromBeforeASnapshotUntilAfterIt() throws Exception {
    Handler leases = counter();
    List<InetSocketAddress> peers = new CopyOnWriteArrayList<>();
    MockServer server =
        mock(
            call -> {
              peers.add(call.exchange.getRemoteAddress());
              if (call.target().startsWith("/v1/ids/")) {
                call.reply(200, "{'ids':['77777']}");
              } else {
                leases.handle(call);
              }
            });
    // An application may keep only the handle.
    Sequence orders = patient(server.url()).build().sequence("orders");
    orders.prefetch();
    assertEquals(1, orders.nextId());
    System.gc();

    lambda.beforeCheckpoint(null);
    try {
      assertEquals(77777, orders.nextId(), "a later hook gets its ID from a server");
      orders.prefetch();
      assertEquals(0, orders.usage().held());
    } finally {
      lambda.afterRestore(null);
    }

    assertEquals(1001, orders.nextId());
    assertEquals(1002, orders.nextId());
    assertEquals(3, peers.stream().distinct().count(), "no connection outlasts a hook");
  }
}
