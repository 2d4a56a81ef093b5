package io.fahao;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;

/**
 * The IDs in memory, oldest first. Each is in the window or in the queue, never in both.
 *
 * <p>Not thread-safe. Other threads draw from the window all the time, so close it before anything
 * that needs an exact count or the oldest ID.
 */
final class Stock {
  private final ArrayDeque<Run> queue = new ArrayDeque<>();
  private final Consumer<Window> publish;
  private Window window = Window.EMPTY;
  private long queued;
  private long issued;

  Stock(Consumer<Window> publish) {
    this.publish = publish;
  }

  long size() {
    return queued + window.remaining();
  }

  /** How many IDs went to callers, up to the last closing of the window. */
  long issued() {
    return issued;
  }

  /** The oldest queued run, or null. */
  Run oldest() {
    return queue.peekFirst();
  }

  /** One ID from the window, or null. */
  Run draw() {
    long ticket = window.draw();
    return ticket == Window.NONE ? null : window.run.slice((int) ticket, 1);
  }

  /** Lets callers draw up to {@code limit} IDs of the oldest run. */
  void openWindow(long limit, boolean dated) {
    if (queued > 0) {
      window = new Window(removeUpTo(limit), dated);
      publish.accept(window);
    }
  }

  void closeWindow() {
    int drawn = window.close();
    issued += drawn;
    putBack(window.run, drawn);
    window = Window.EMPTY;
  }

  void add(Lease lease) {
    queue.addAll(lease.runs);
    queued += lease.size();
  }

  /** Removes the oldest {@code count} IDs, which must be queued. */
  List<Run> take(int count) {
    List<Run> runs = new ArrayList<>();
    for (int needed = count; needed > 0; ) {
      Run run = removeUpTo(needed);
      runs.add(run);
      needed -= run.size;
    }
    issued += count;
    return runs;
  }

  void dropStale(long nowNanos) {
    while (queued > 0 && oldest().isStale(nowNanos)) {
      queued -= queue.removeFirst().size;
    }
  }

  void clear() {
    closeWindow();
    queue.clear();
    queued = 0;
  }

  private Run removeUpTo(long limit) {
    Run run = queue.removeFirst();
    queued -= run.size;
    int count = (int) Math.min(limit, run.size);
    putBack(run, count);
    return run.slice(0, count);
  }

  private void putBack(Run run, int from) {
    if (from < run.size) {
      queue.addFirst(run.slice(from, run.size - from));
      queued += run.size - from;
    }
  }
}
