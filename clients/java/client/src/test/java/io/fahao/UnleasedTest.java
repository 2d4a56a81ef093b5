package io.fahao;

import static io.fahao.testkit.MockServer.problem;
import static java.util.stream.Collectors.joining;
import static java.util.stream.Collectors.toList;
import static org.junit.jupiter.api.Assertions.*;

import io.fahao.testkit.MockServer;
import io.fahao.testkit.MockServer.Call;
import io.fahao.testkit.MockServer.Handler;
import java.util.Arrays;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

/** Sequences that the server will not lease. */
class UnleasedTest extends Fixture {
  private static final String BATCH = "'delivery':'batch'";
  private static final String DIRECT = "'delivery':'direct'";

  private final AtomicLong granted = new AtomicLong();

  private Handler unleased(String terms, String format, long max) {
    return call -> {
      if (call.target().startsWith("/v1/leases/")) {
        call.reply(400, "{'code':'bad_request'," + terms + "}");
      } else if (granted.get() + call.count() > max) {
        problem(409, "exhausted").handle(call);
      } else {
        long last = granted.addAndGet(call.count());
        call.reply(
            200,
            LongStream.rangeClosed(last - call.count() + 1, last)
                .mapToObj(id -> String.format("'" + format + "'", id))
                .collect(joining(",", "{'ids':[", "]}")));
      }
    };
  }

  @Test
  void aBatchIsHeldAndKeepsItsPadding() throws Exception {
    MockServer server = mock(unleased(BATCH, "%06d", 999_999));
    FahaoClient client = client(server);
    assertEquals("000001", client.nextString("a"));
    assertEquals(2, client.nextId("a"));
    assertArrayEquals(new long[] {3, 4}, client.nextIds("a", 2));
    assertEquals("000005", client.nextString("a"));
    assertEquals(2, server.calls().size());
    assertEquals("/v1/ids/a?count=1000", server.calls().get(1).target());
  }

  @Test
  void textIsNotPassedOffAsANumber() throws Exception {
    FahaoClient client = client(mock(unleased(BATCH, "ORD%d", 999_999)));
    assertEquals("ORD1", client.nextString("a"));
    String message = assertFails("bad_request", () -> client.nextId("a")).getMessage();
    assertTrue(message.contains("nextString"), message);
  }

  @Test
  void theLastIdsAreReachedWithSmallerBatches() throws Exception {
    FahaoClient client = client(mock(unleased(BATCH, "%d", 1234)));
    for (int id = 1; id <= 1234; id++) {
      assertEquals(id, client.nextId("a"));
    }
    assertFails("exhausted", () -> client.nextId("a"));
  }

  @Test
  void aStaleDatedBatchIsDroppedEvenWithNoServer() throws Exception {
    MockServer server = mock(unleased(BATCH + ",'fresh_ms':600", "%d", 999_999));
    FahaoClient client = client(server);
    while (client.held().getOrDefault("a", 0L) == 0) {
      client.nextIds("a", 100);
    }
    server.answer(problem(503, "store_unavailable"));
    Thread.sleep(600);
    assertFails("store_unavailable", () -> client.nextString("a"));
  }

  @Test
  void aQuietClientBurnsNoDatedIds() throws Exception {
    FahaoClient client = client(mock(unleased(BATCH + ",'fresh_ms':30", "%d", 999_999)));
    for (int id = 1; id <= 5; id++) {
      assertEquals(id, client.nextId("a"));
      Thread.sleep(40);
    }
    assertEquals(5, granted.get());
  }

  @Test
  void idsThatAreStaleOnArrivalStillReachTheCallerWhoWaitedForThem() throws Exception {
    FahaoClient client = client(mock(unleased(BATCH + ",'fresh_ms':0", "%d", 999_999)));
    assertArrayEquals(new long[] {1, 2, 3}, client.nextIds("a", 3));
  }

  @Test
  void directIdsCostOneRequestACall() throws Exception {
    MockServer server = mock(unleased(DIRECT, "%d", 999_999));
    FahaoClient client = client(server);
    assertEquals(1, client.nextId("a"));
    assertArrayEquals(new long[] {2, 3}, client.nextIds("a", 2));
    assertEquals(4, client.nextId("a", 7));
    assertEquals("5", client.sequence("a").uuidOf("x&y=发 +"));
    assertEquals(
        Arrays.asList(
            "/v1/leases/a?count=1000&or_held=true",
            "/v1/ids/a?count=1&numeric=true",
            "/v1/ids/a?count=2&numeric=true",
            "/v1/ids/a?count=1&shard=7&numeric=true",
            "/v1/ids/a?count=1&name=x%26y%3D%E5%8F%91%20%2B"),
        server.calls().stream().map(Call::target).collect(toList()));
    assertEquals(0, client.held().get("a"));
  }

  @Test
  void oneCallersRefusalDoesNotFailTheNext() throws Exception {
    FahaoClient client = client(mock(unleased(DIRECT, "%d", 5)));
    assertFails("exhausted", () -> client.nextIds("a", 6));
    assertEquals(1, client.nextId("a"));
  }

  @Test
  void directCallsBackOffAndRecover() throws Exception {
    Handler healthy = unleased(DIRECT, "%d", 999_999);
    MockServer server = mock(healthy);
    FahaoClient client = client(server);
    client.nextId("a");
    server.answer(problem(503, "overloaded"));
    for (int i = 0; i < 1000; i++) {
      assertFails("overloaded", () -> client.nextId("a"));
    }
    assertTrue(server.calls().size() < 500, server.calls().size() + " requests");
    server.answer(healthy);
    assertEquals(2, firstIdAfterOutage(client, "a"));
  }
}
