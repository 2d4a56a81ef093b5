package io.fahao;

import static java.util.concurrent.TimeUnit.MINUTES;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.Collections;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SizerTest {
  @ParameterizedTest(name = "{0}")
  @CsvSource({
    "follows the rate,           RANGES,      1000000,  6000,    60,   0,    75000",
    "shrinks to the minimum,     RANGES,      1000000,  10,      3600, 0,    1000",
    "stays within 4x the issued, RANGES,      0,        5000,    1,    0,    20000",
    "covers the waiters,         RANGES,      0,        0,       1,    7000, 7000",
    "ignores a sudden pair,      RANGES,      1000000,  2,       0,    0,    1500",
    "stops at the limit,         RANGES,      90000000, 9000000, 1,    0,    10000000",
    "stops at the batch limit,   BATCH,       90000000, 9000000, 1,    0,    100000",
    "stops lower for snowflakes, SNOWFLAKE,   90000000, 9000000, 1,    0,    100000",
    "asks for what stays fresh,  SNOWFLAKE,   1000000,  8000,    1,    0,    10000",
    "has no minimum when dated,  DATED_BATCH, 1000000,  1,       60,   1,    1"
  })
  void theSize(
      String rule,
      Delivery delivery,
      long issuedBefore,
      long issuedSince,
      long seconds,
      long awaited,
      int expected) {
    Sizer sizer = new Sizer(1000, MINUTES.toNanos(10));
    sizer.leased(new Lease(delivery, SECONDS.toNanos(3), Collections.emptyList()), issuedBefore, 0);
    assertEquals(
        expected, sizer.next(issuedBefore + issuedSince, awaited, SECONDS.toNanos(seconds)));
  }

  @Test
  void theFirstRequestFitsEveryKindOfSequence() {
    assertEquals(100_000, new Sizer(10_000_000, MINUTES.toNanos(10)).next(0, 1, -5));
  }
}
