package io.fahao;

import java.util.concurrent.atomic.AtomicLongFieldUpdater;

/**
 * The run that callers draw from without a lock.
 *
 * <p>Each ticket below the size is drawn at most once: the cursor only ever comes back to the size,
 * never below it, and a window is never reused.
 */
final class Window {
  static final long NONE = -1;

  private static final AtomicLongFieldUpdater<Window> CURSOR =
      AtomicLongFieldUpdater.newUpdater(Window.class, "cursor");

  static final Window EMPTY = new Window(Run.ofNumbers(0, 1, 0, 0), false);

  // The padding gives the cursor a cache line to itself, so that threads contend for nothing else.
  private long before1, before2, before3, before4, before5, before6, before7;
  private volatile long cursor;
  private long after1, after2, after3, after4, after5, after6, after7;

  // Copied from the run to spare the hot path a pointer.
  private final long first;
  private final long stride;
  private final long size;
  private final boolean numbers;

  private final boolean dated;
  final Run run;

  Window(Run run, boolean dated) {
    this.run = run;
    this.dated = dated;
    first = run.first;
    stride = run.stride;
    size = run.size;
    numbers = run.isNumbers();
  }

  /** An index into the run that is this caller's alone, or {@link #NONE}. */
  long draw() {
    long ticket = CURSOR.getAndIncrement(this);
    // A timer can run late, so only reading the clock keeps yesterday's date out of today's IDs.
    return ticket >= size || (dated && run.isStale(System.nanoTime())) ? NONE : ticket;
  }

  long id(long ticket) {
    return numbers ? first + ticket * stride : run.id(ticket);
  }

  int remaining() {
    return (int) Math.max(0, size - cursor);
  }

  /** Makes every later draw fail, and returns how many tickets were drawn. */
  int close() {
    return (int) Math.min(size, CURSOR.getAndSet(this, size));
  }
}
