package io.fahao;

import static java.util.Collections.singletonList;
import static org.junit.jupiter.api.Assertions.*;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Test;

class RecentRangesTest {
  private final RecentRanges recent = new RecentRanges();

  private static Run run(long first, long stride, int size) {
    return Run.ofNumbers(first, stride, size, 0);
  }

  private static boolean admits(RecentRanges recent, Run... runs) {
    try {
      recent.admit(Arrays.asList(runs));
      return true;
    } catch (BadReplyException e) {
      return false;
    }
  }

  private static long bits(Run run) {
    long bits = 0;
    for (int i = 0; i < run.size; i++) {
      bits |= 1L << run.id(i);
    }
    return bits;
  }

  @Test
  void everyPairOfSmallRangesIsJudgedAsEnumerationJudgesIt() {
    List<Run> runs = new ArrayList<>();
    for (int first = 0; first < 9; first++) {
      for (int stride = 1; stride <= 6; stride++) {
        for (int size = 1; size <= 5; size++) {
          runs.add(run(first, stride, size));
        }
      }
    }
    for (Run a : runs) {
      for (Run b : runs) {
        boolean disjoint = (bits(a) & bits(b)) == 0;
        assertEquals(disjoint, admits(new RecentRanges(), a, b), () -> a + " and " + b);
      }
    }
  }

  @Test
  void hugeStridesDoNotOverflow() {
    long max = Long.MAX_VALUE;
    assertTrue(admits(recent, run(0, max, 2)));
    assertFalse(admits(recent, run(1, max / 2, 3)));
    assertTrue(admits(recent, run(1, max / 2, 2)));
  }

  @Test
  void anOverlapIsFoundBehindARangeThatOnlyInterleaves() {
    assertTrue(admits(recent, run(0, 10, 10), run(1, 10, 2)));
    assertFalse(admits(recent, run(90, 1, 1)));
  }

  @Test
  void aRejectedLeaseIsNotRemembered() {
    assertFalse(admits(recent, run(1, 1, 5), run(5, 1, 5)));
    assertTrue(admits(recent, run(1, 1, 9)));
  }

  @Test
  void theMemoryIsBounded() throws Exception {
    List<Run> runs = new ArrayList<>();
    for (int id = 0; id < RecentRanges.MAX_REMEMBERED; id++) {
      runs.add(run(id, 1, 1));
    }
    recent.admit(runs);
    assertFalse(admits(recent, run(0, 1, 1)));
    recent.admit(singletonList(run(RecentRanges.MAX_REMEMBERED, 1, 1)));
    assertTrue(admits(recent, run(0, 1, 1)));
  }
}
