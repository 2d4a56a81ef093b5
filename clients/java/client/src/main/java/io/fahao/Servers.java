package io.fahao;

import java.io.IOException;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;

/** Sends a request to one server after another until one gives a usable answer. */
final class Servers {
  /** How long a probe waits for the other servers once one is ready. */
  private static final long GRACE_NANOS = TimeUnit.MILLISECONDS.toNanos(200);

  private static final long TIMEOUTS_TO_RETRY = 5;
  private static final long LONGEST_RETRY_MS = 15_000;

  /** Runs inside the attempt, so that a reply which fails a check moves on to the next server. */
  interface Reader<T> {
    T read(Reply reply) throws BadReplyException;
  }

  private final List<Server> servers;
  private final Http http;

  /**
   * The last server that answered. Staying with it keeps IDs rising and keeps requests away from a
   * dead one; starting at random spreads clients over the cluster.
   */
  private volatile int preferred;

  Servers(List<String> urls, Http http) {
    servers = urls.stream().map(url -> new Server(url, http)).collect(Collectors.toList());
    this.http = http;
    preferred = ThreadLocalRandom.current().nextInt(urls.size());
  }

  /**
   * Asks for IDs. Repeating that is safe: those in a lost reply are a gap, and never come again.
   */
  <T> T post(String path, Reader<T> reader) {
    return send("POST", http.withWait(path), "", reader);
  }

  /** Repeats a request, for which that must be safe, through an outage of a few timeouts. */
  <T> T persist(String method, String path, String json, Reader<T> reader) {
    long retryMs = Math.min(LONGEST_RETRY_MS, TIMEOUTS_TO_RETRY * http.requestTimeoutMs());
    long endNanos = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(retryMs);
    for (Backoff backoff = new Backoff(); ; ) {
      try {
        return send(method, http.withWait(path), json, reader);
      } catch (FahaoException e) {
        if (!e.isRetryable() || System.nanoTime() - endNanos > 0) {
          throw e;
        }
        backoff.failed(e, System.nanoTime());
      }
      try {
        TimeUnit.NANOSECONDS.sleep(backoff.remainingNanos(System.nanoTime()));
      } catch (InterruptedException e) {
        Thread.currentThread().interrupt();
        throw FahaoException.retryable(FahaoException.INTERRUPTED, "while waiting to ask again", e);
      }
    }
  }

  <T> T send(String method, String path, String json, Reader<T> reader) {
    StringJoiner reasons = new StringJoiner("; ");
    String code = FahaoException.UNAVAILABLE;
    Exception cause = null;
    long fits = 0;
    int start = preferred;
    for (int tried = 0; tried < servers.size(); tried++) {
      int index = (start + tried) % servers.size();
      Server server = servers.get(index);
      try {
        T result = reader.read(http.send(method, server.url + path, json));
        server.answered();
        preferred = index;
        return result;
      } catch (FahaoException e) {
        server.answered();
        if (!e.isRetryable()) {
          preferred = index;
          throw e;
        }
        code = e.code();
        fits = Math.max(fits, e.fits());
        reasons.add(server.url + " said " + e.getMessage());
        cause = e;
      } catch (IOException e) {
        reasons.add(server.failed(e));
        cause = e;
      }
    }
    throw FahaoException.retryable(
            code, method + " " + path + " failed on every server (" + reasons + ")", cause)
        .withFits(fits);
  }

  Map<String, Boolean> probe() {
    Map<String, Boolean> ready = new LinkedHashMap<>();
    startProbes().forEach((url, probe) -> ready.put(url, probe.join()));
    return ready;
  }

  Map<String, Boolean> probe(Duration limit) {
    Map<String, CompletableFuture<Boolean>> probes = startProbes();
    CountDownLatch unanswered = new CountDownLatch(probes.size());
    CountDownLatch decided = new CountDownLatch(1);
    for (CompletableFuture<Boolean> probe : probes.values()) {
      probe.thenAccept(
          isReady -> {
            unanswered.countDown();
            if (isReady || unanswered.getCount() == 0) {
              decided.countDown();
            }
          });
    }
    long deadlineNanos = System.nanoTime() + limit.toNanos();
    try {
      decided.await(limit.toNanos(), TimeUnit.NANOSECONDS);
      unanswered.await(
          Math.min(GRACE_NANOS, deadlineNanos - System.nanoTime()), TimeUnit.NANOSECONDS);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
    Map<String, Boolean> ready = new LinkedHashMap<>();
    probes.forEach((url, probe) -> ready.put(url, probe.getNow(false)));
    return ready;
  }

  private Map<String, CompletableFuture<Boolean>> startProbes() {
    Map<String, CompletableFuture<Boolean>> probes = new LinkedHashMap<>();
    servers.forEach(server -> probes.put(server.url, server.probe()));
    return probes;
  }
}
