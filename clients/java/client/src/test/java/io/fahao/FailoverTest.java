package io.fahao;

import static io.fahao.testkit.MockServer.counter;
import static io.fahao.testkit.MockServer.hang;
import static io.fahao.testkit.MockServer.problem;
import static org.junit.jupiter.api.Assertions.*;

import io.fahao.testkit.Await;
import io.fahao.testkit.MockServer;
import io.fahao.testkit.MockServer.Call;
import io.fahao.testkit.MockServer.Handler;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

class FailoverTest extends Fixture {
  static Stream<Handler> faults() {
    return Stream.of(
        problem(503, "store_unavailable"),
        call -> call.reply(502, "<html>Bad Gateway</html>"),
        call -> call.reply(404, ""),
        call -> call.reply(404, "{'message':'some other service'}"),
        call -> call.reply(200, "{'ranges':[{'first':'1','last':'1000','stride':1}]}"),
        call -> call.exchange.close(),
        call -> {
          call.exchange.sendResponseHeaders(200, 100);
          call.exchange.getResponseBody().write("{\"ranges\":[".getBytes("UTF-8"));
          call.exchange.getResponseBody().flush();
          throw new IOException("cut off");
        });
  }

  @ParameterizedTest
  @MethodSource("faults")
  void aFaultyServerIsLeftAndNotAskedAgain(Handler fault) throws Exception {
    Handler counter = counter();
    MockServer a = mock(counter);
    MockServer b = mock(counter);
    FahaoClient client = client(a, b);
    assertEquals(1, client.nextId("a"));
    MockServer used = a.calls().isEmpty() ? b : a;
    used.answer(fault);
    assertEquals(2001, client.nextIds("a", 2000)[1999]);
    int asked = used.calls().size();
    assertTrue(asked > 1);
    assertEquals(52_001, client.nextIds("a", 50_000)[49_999]);
    assertEquals(asked, used.calls().size());
  }

  @ParameterizedTest
  @CsvSource({"400,bad_request", "401,unauthorized", "403,forbidden", "404,unknown_sequence"})
  void aRefusalIsFinalAndIsNotPolled(int status, String code) throws Exception {
    MockServer a = mock(problem(status, code));
    MockServer b = mock(problem(status, code));
    FahaoClient client = client(a, b);
    FahaoException failure = assertFails(code, () -> client.nextId("a"));
    assertEquals(code + ": as told", failure.getMessage());
    assertFalse(failure.isRetryable());
    assertTrue(client.held().isEmpty());
    Thread.sleep(2 * Duration.ofNanos(Backoff.FIRST_NANOS).toMillis());
    assertEquals(1, a.calls().size() + b.calls().size());
    a.answer(counter());
    b.answer(counter());
    assertEquals(1, client.nextId("a"));
  }

  @Test
  void aServersCodeSurvivesAnotherServersSilence() throws Exception {
    MockServer silent = mock(call -> call.exchange.close());
    MockServer rewound = mock(problem(503, "store_rewound"));
    FahaoClient client = client(silent, rewound);
    String message = assertFails("store_rewound", () -> client.nextId("a")).getMessage();
    assertTrue(message.contains(silent.url()) && message.contains(rewound.url()), message);
  }

  @Test
  void silenceAndATrickleBothTimeOut() throws Exception {
    Handler trickle =
        call -> {
          call.exchange.sendResponseHeaders(200, 0);
          while (true) {
            call.exchange.getResponseBody().write(' ');
            call.exchange.getResponseBody().flush();
            Thread.sleep(5);
          }
        };
    FahaoClient client =
        client(
            patient(mock(hang()).url(), mock(trickle).url())
                .requestTimeout(Duration.ofMillis(200)));
    String message = assertFails("unavailable", () -> client.nextId("a")).getMessage();
    assertEquals(3, message.split("SocketTimeoutException").length, message);
  }

  @Test
  void anOutageIsRetriedEverMoreSlowlyAndEndsWithoutACaller() throws Exception {
    Handler counter = counter();
    MockServer server = mock(counter);
    FahaoClient client = client(server);
    client.nextId("a");
    server.answer(problem(503, "store_unavailable"));
    for (int id = 2; id <= 1000; id++) {
      assertEquals(id, client.nextId("a"));
    }
    for (int i = 0; i < 100; i++) {
      assertTrue(assertFails("store_unavailable", () -> client.nextId("a")).isRetryable());
    }
    List<Call> calls = server.calls();
    Await.until("four retries were made", () -> calls.size() >= 6);
    for (int retry = 0; retry < 4; retry++) {
      long gapNanos = calls.get(retry + 2).arrivedAtNanos - calls.get(retry + 1).arrivedAtNanos;
      assertTrue(gapNanos >= (Backoff.FIRST_NANOS << retry) / 2, "retry " + retry);
    }
    server.answer(counter);
    Await.until("the client has refilled", () -> client.held().get("a") > 0);
    assertEquals(1001, client.nextId("a"));
  }
}
