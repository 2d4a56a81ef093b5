package io.fahao;

import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;

/** The pause after a failure. It doubles, with jitter so that clients do not return together. */
final class Backoff {
  static final long FIRST_NANOS = TimeUnit.MILLISECONDS.toNanos(50);
  static final long MAX_NANOS = TimeUnit.SECONDS.toNanos(2);

  private FahaoException failure;
  private long ceilingNanos;
  private long retryAtNanos;

  synchronized void failed(FahaoException cause, long nowNanos) {
    // Requests that were under way together count as one failure.
    if (remainingNanos(nowNanos) == 0) {
      ceilingNanos = failure == null ? FIRST_NANOS : Math.min(MAX_NANOS, 2 * ceilingNanos);
      retryAtNanos =
          nowNanos + ThreadLocalRandom.current().nextLong(ceilingNanos / 2, ceilingNanos);
    }
    failure = cause;
  }

  synchronized void succeeded() {
    failure = null;
  }

  synchronized boolean isFailing() {
    return failure != null;
  }

  synchronized long remainingNanos(long nowNanos) {
    return failure == null ? 0 : Math.max(0, retryAtNanos - nowNanos);
  }

  /** Repeats the last failure during the pause, so that an outage ties up no caller's thread. */
  synchronized void throwIfPaused(long nowNanos) {
    long remaining = remainingNanos(nowNanos);
    if (remaining > 0) {
      throw failure.forCaller(
          "; retry in " + (TimeUnit.NANOSECONDS.toMillis(remaining) + 1) + " ms");
    }
  }
}
