package io.fahao;

import java.math.BigInteger;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;

/**
 * Rejects a lease that shares an ID with itself or with a recent one. A high-water mark would not
 * do: stripes interleave, and different servers' ranges come in no order. Not thread-safe.
 */
final class RecentRanges {
  static final int MAX_REMEMBERED = 4096;

  private final ArrayDeque<Run> remembered = new ArrayDeque<>();

  /** Remembers all of the runs, or throws and remembers none. */
  void admit(List<Run> runs) throws BadReplyException {
    List<Run> all = new ArrayList<>(remembered);
    all.addAll(runs);
    all.sort(Comparator.comparingLong(run -> run.first));
    for (int i = 0; i < all.size(); i++) {
      Run low = all.get(i);
      for (int j = i + 1; j < all.size() && all.get(j).first <= low.last(); j++) {
        if (shareAnId(low, all.get(j))) {
          throw new BadReplyException(
              "range "
                  + all.get(j)
                  + " overlaps "
                  + low
                  + ", so the servers do not share one store, or it was rewound");
        }
      }
    }
    remembered.addAll(runs);
    while (remembered.size() > MAX_REMEMBERED) {
      remembered.removeFirst();
    }
  }

  /** {@code high} starts within the span of {@code low}. */
  private static boolean shareAnId(Run low, Run high) {
    // Solve high.first + k * high.stride = low.first (mod low.stride) for the least k >= 0.
    BigInteger lowStride = BigInteger.valueOf(low.stride);
    BigInteger highStride = BigInteger.valueOf(high.stride);
    BigInteger gcd = lowStride.gcd(highStride);
    BigInteger[] gap = BigInteger.valueOf(low.first - high.first).divideAndRemainder(gcd);
    if (gap[1].signum() != 0) {
      return false;
    }
    BigInteger period = lowStride.divide(gcd);
    long k = gap[0].multiply(highStride.divide(gcd).modInverse(period)).mod(period).longValue();
    return k < high.size && high.id(k) <= low.last();
  }
}
