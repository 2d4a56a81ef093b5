package io.fahao;

import static io.fahao.testkit.MockServer.counter;
import static io.fahao.testkit.MockServer.hang;
import static io.fahao.testkit.MockServer.problem;
import static org.junit.jupiter.api.Assertions.*;

import com.sun.management.ThreadMXBean;
import io.fahao.testkit.Await;
import io.fahao.testkit.MockServer;
import io.fahao.testkit.MockServer.Handler;
import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

class LeasingTest extends Fixture {
  @Test
  void theNextLeaseIsFetchedAfterATenthAndNoThirdUntilItIsATenthUsed() throws Exception {
    MockServer server = mock(counter());
    FahaoClient client = client(server);
    for (int id = 1; id <= 100; id++) {
      assertEquals(id, client.nextId("a"));
    }
    assertEquals(1, server.calls().size());
    assertEquals("101", client.nextString("a"));
    awaitHeld(client, "a", 899 + 1000);
    for (int id = 102; id <= 1100; id++) {
      assertEquals(id, client.nextId("a"));
    }
    assertEquals(2, server.calls().size());
    client.nextId("a");
    Await.until("the third lease is asked for", () -> server.calls().size() == 3);
    assertTrue(server.calls().get(2).count() > 1000, "the size follows demand");
  }

  @Test
  void threadsMixingSinglesAndBatchesGetEachIdOnceAndInOrder() throws Exception {
    MockServer server = mock(counter());
    // The short runway keeps leases small, so that callers often meet at the end of one.
    Sequence sequence =
        client(patient(server.url()).minLease(500).runway(Duration.ofMillis(1))).sequence("a");
    long[] ids =
        union(
            onThreads(
                6,
                () -> {
                  LongStream.Builder taken = LongStream.builder();
                  for (int i = 0; i < 30_000; i++) {
                    if (ThreadLocalRandom.current().nextInt(50) == 0) {
                      Arrays.stream(sequence.nextIds(1 + i % 70)).forEach(taken);
                    } else {
                      taken.add(sequence.nextId());
                    }
                  }
                  long[] mine = taken.build().toArray();
                  assertArrayEquals(Arrays.stream(mine).sorted().toArray(), mine);
                  return mine;
                }));
    assertDistinct(ids);
    assertEquals(ids.length, Arrays.stream(ids).max().getAsLong(), "no ID was lost");
  }

  @Test
  void callersWhoFindItEmptyShareOneRefillSizedForThemAll() throws Exception {
    CountDownLatch gate = new CountDownLatch(1);
    Handler counter = counter();
    MockServer server =
        mock(
            call -> {
              gate.await();
              counter.handle(call);
            });
    FahaoClient client = client(patient(server.url()).minLease(1));
    List<Future<long[]>> callers = new ArrayList<>();
    callers.add(waiting(() -> client.nextIds("a", 1)));
    for (int i = 0; i < 5; i++) {
      callers.add(waiting(() -> client.nextIds("a", 300)));
    }
    gate.countDown();
    assertArrayEquals(LongStream.rangeClosed(1, 1501).toArray(), union(callers));
    assertEquals(1500, server.calls().get(1).count());
  }

  @Test
  void stridesAndSeveralRangesAreFollowedToTheLargestId() throws Exception {
    String lease =
        "{'later':[{'x':null}],'ranges':[{'first':'7','last':'17','stride':5,'later':1.5},"
            + "{'first':'0','last':'0','stride':1},"
            + "{'first':'9223372036854775806','last':'9223372036854775807','stride':1}]}";
    MockServer server = mock(call -> call.reply(200, lease));
    FahaoClient client = client(server);
    assertEquals(7, client.nextId("a"));
    assertEquals(12, client.nextId("a"));
    assertArrayEquals(new long[] {17, 0, Long.MAX_VALUE - 1}, client.nextIds("a", 3));
    assertEquals(Long.MAX_VALUE, client.nextId("a"));
    assertFails("unavailable", () -> client.nextId("a"));
  }

  @Test
  void aBatchThatFailsUsesUpNothing() throws Exception {
    MockServer server = mock(counter());
    FahaoClient client = client(server);
    client.nextId("a");
    server.answer(problem(409, "exhausted"));
    assertFails("exhausted", () -> client.nextIds("a", 1000));
    assertArrayEquals(LongStream.rangeClosed(2, 1000).toArray(), client.nextIds("a", 999));
  }

  @Test
  void batchSizesHaveALimit() throws Exception {
    FahaoClient client = client(mock(counter()));
    assertThrows(IllegalArgumentException.class, () -> client.nextIds("a", 0));
    assertEquals(100_000, client.nextIds("a", 100_000)[99_999]);
    assertThrows(IllegalArgumentException.class, () -> client.nextIds("a", 100_001));
    assertThrows(IllegalArgumentException.class, () -> client.nextIds("a", -1));
  }

  @Test
  void staleSnowflakesAreReplacedWithoutACaller() throws Exception {
    MockServer server = mock(counter(",'fresh_ms':50"));
    FahaoClient client = client(server);
    assertEquals(1, client.nextId("a"));
    Await.until("the first lease is replaced", () -> server.calls().size() >= 3);
    assertTrue(client.nextId("a") > 1000);
    assertTrue(client.held().get("a") <= 2000);
  }

  @Test
  void staleSnowflakesAreServedWhileNoServerAnswersAndReplacedAfterwards() throws Exception {
    Handler counter = counter(",'fresh_ms':50");
    MockServer server = mock(hang());
    server.answer(
        call -> {
          server.answer(problem(503, "no_worker"));
          counter.handle(call);
        });
    FahaoClient client = client(server);
    assertEquals(1, client.nextId("a"));
    Await.until("replacing has failed", () -> server.calls().size() >= 3);
    assertEquals(2, client.nextId("a"));
    server.answer(counter);
    awaitHeld(client, "a", 1000);
    assertTrue(client.nextId("a") > 1000);
  }

  @Test
  @SuppressWarnings("deprecation") // Thread.getId has no replacement on Java 8.
  void anIdAllocatesNothing() throws Exception {
    FahaoClient client = client(patient(mock(counter()).url()).minLease(100_000));
    ThreadMXBean threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
    long thread = Thread.currentThread().getId();
    client.nextIds("a", 2);
    long before = threads.getThreadAllocatedBytes(thread);
    int calls = 9000;
    for (int i = 0; i < calls; i++) {
      client.nextId("a");
    }
    long bytes = threads.getThreadAllocatedBytes(thread) - before;
    assertTrue(bytes < calls, bytes + " bytes for " + calls + " IDs");
  }

  @Test
  void aWaitEndsAtItsDeadline() throws Exception {
    FahaoClient client = client(patient(mock(hang()).url()).waitTimeout(Duration.ofMillis(30)));
    String message = assertFails("unavailable", () -> client.nextId("a")).getMessage();
    assertTrue(message.contains("within 30 ms"), message);
  }

  @Test
  void anInterruptEndsAWaitAndStaysSet() throws Exception {
    FahaoClient client = client(mock(hang()));
    Thread.currentThread().interrupt();
    assertFails("interrupted", () -> client.nextId("a"));
    assertTrue(Thread.interrupted());
  }

  @Test
  void aSequenceThatHangsDoesNotHoldUpAnother() throws Exception {
    Handler counter = counter();
    FahaoClient client =
        client(mock(call -> (call.target().contains("slow") ? hang() : counter).handle(call)));
    Future<Long> slow = waiting(() -> client.nextId("slow"));
    assertEquals(1, client.nextId("a"));
    assertFalse(slow.isDone());
  }

  @Test
  void closingWakesWaitersAndEndsEveryKindOfCall() throws Exception {
    MockServer server = mock(counter());
    FahaoClient client = client(server);
    Sequence handle = client.sequence("a");
    handle.nextId();
    server.answer(hang());
    Future<Long> waiter = waiting(() -> client.nextId("b"));
    client.close();
    Throwable woken = assertThrows(ExecutionException.class, waiter::get).getCause();
    assertInstanceOf(IllegalStateException.class, woken);
    assertThrows(IllegalStateException.class, handle::nextId);
    assertThrows(IllegalStateException.class, () -> handle.nextId(3));
    assertThrows(IllegalStateException.class, () -> client.nextString("c"));
  }

  @Test
  void threadsAreDaemonsAndEndWithTheClient() throws Exception {
    FahaoClient client = client(mock(counter(",'fresh_ms':60000")));
    client.nextId("a");
    List<Thread> threads = new ArrayList<>(Thread.getAllStackTraces().keySet());
    threads.removeIf(thread -> !thread.getName().startsWith("fahao-"));
    assertTrue(threads.size() >= 2, threads.toString());
    assertTrue(threads.stream().allMatch(Thread::isDaemon));
    client.close();
    Await.until("the threads end", () -> threads.stream().noneMatch(Thread::isAlive));
  }
}
