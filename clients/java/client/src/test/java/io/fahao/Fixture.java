package io.fahao;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import io.fahao.testkit.Await;
import io.fahao.testkit.MockServer;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.function.Executable;

/** Makes the servers and clients of one test, and closes them after it. */
abstract class Fixture {
  private final ConcurrentLinkedDeque<AutoCloseable> opened = new ConcurrentLinkedDeque<>();

  @AfterEach
  void closeAll() throws Exception {
    for (AutoCloseable closeable : opened) {
      closeable.close();
    }
  }

  <T extends AutoCloseable> T closing(T closeable) {
    opened.push(closeable);
    return closeable;
  }

  MockServer mock(MockServer.Handler handler) throws IOException {
    return closing(MockServer.http(handler));
  }

  /** With timeouts that a starved machine will not reach. */
  static FahaoClient.Builder patient(String... urls) {
    Duration minute = Duration.ofMinutes(1);
    return FahaoClient.builder()
        .servers(urls)
        .connectTimeout(minute)
        .requestTimeout(minute)
        .waitTimeout(minute);
  }

  FahaoClient client(FahaoClient.Builder builder) {
    return closing(builder.build());
  }

  FahaoClient client(MockServer... servers) {
    return client(patient(Arrays.stream(servers).map(MockServer::url).toArray(String[]::new)));
  }

  static FahaoException assertFails(String code, Executable call) {
    FahaoException failure = assertThrows(FahaoException.class, call);
    assertEquals(code, failure.code(), failure.getMessage());
    return failure;
  }

  static void assertDistinct(long[] ids) {
    long[] sorted = ids.clone();
    Arrays.sort(sorted);
    for (int i = 1; i < sorted.length; i++) {
      if (sorted[i] == sorted[i - 1]) {
        throw new AssertionError(sorted[i] + " was issued twice");
      }
    }
  }

  static void awaitHeld(FahaoClient client, String name, long count) {
    Await.until(count + " IDs are held", () -> client.held().get(name) == count);
  }

  /** Calls until an outage is over, and returns the first ID after it. */
  static long firstIdAfterOutage(FahaoClient client, String name) {
    long[] id = new long[1];
    Await.until(
        "the client recovers",
        () -> {
          try {
            id[0] = client.nextId(name);
            return true;
          } catch (FahaoException e) {
            if (!e.isRetryable()) {
              throw e;
            }
            return false;
          }
        });
    return id[0];
  }

  /** Starts a call on a new thread, and returns once it waits for a refill. */
  static <T> Future<T> waiting(Callable<T> call) {
    FutureTask<T> task = new FutureTask<>(call);
    Thread thread = new Thread(task);
    thread.start();
    Await.until("the caller waits", () -> thread.getState() == Thread.State.TIMED_WAITING);
    return task;
  }

  static <T> List<Future<T>> onThreads(int threads, Callable<T> call) {
    List<Future<T>> results = new ArrayList<>();
    for (int i = 0; i < threads; i++) {
      FutureTask<T> task = new FutureTask<>(call);
      new Thread(task).start();
      results.add(task);
    }
    return results;
  }

  static long[] union(List<Future<long[]>> results) throws Exception {
    List<long[]> parts = new ArrayList<>();
    for (Future<long[]> result : results) {
      parts.add(result.get());
    }
    return parts.stream().flatMapToLong(Arrays::stream).toArray();
  }
}
