package io.fahao;

import static org.junit.jupiter.api.Assertions.*;

import java.util.HashSet;
import java.util.Set;
import org.junit.jupiter.api.Test;

class BackoffTest {
  private final FahaoException failure = FahaoException.retryable("overloaded", "busy", null);
  private final Backoff backoff = new Backoff();

  @Test
  void thePauseDoublesWithJitterUpToItsCapAndStartsOverAfterASuccess() {
    Set<Long> pauses = new HashSet<>();
    long now = 0;
    for (int i = 0; i < 30; i++) {
      backoff.failed(failure, now);
      long pause = backoff.remainingNanos(now);
      long ceiling = Math.min(Backoff.MAX_NANOS, Backoff.FIRST_NANOS << i);
      assertTrue(ceiling / 2 <= pause && pause < ceiling, "pause " + i + " is " + pause);
      pauses.add(pause);
      now += pause;
    }
    assertTrue(pauses.size() > 20, "the pauses differ");
    backoff.succeeded();
    backoff.failed(failure, now);
    assertTrue(backoff.remainingNanos(now) < Backoff.FIRST_NANOS);
  }

  @Test
  void failuresWithinAPauseDoNotLengthenIt() {
    for (int i = 0; i < 10; i++) {
      backoff.failed(failure, 0);
    }
    FahaoException repeated = assertThrows(FahaoException.class, () -> backoff.throwIfPaused(0));
    assertTrue(repeated.getMessage().matches("overloaded: busy; retry in \\d+ ms"));
    assertDoesNotThrow(() -> backoff.throwIfPaused(Backoff.FIRST_NANOS));
  }
}
