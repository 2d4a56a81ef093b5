package io.fahao;

import java.util.ArrayDeque;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.LongConsumer;
import java.util.logging.Logger;

/**
 * Keeps one sequence's stock filled, and serves the callers that the window could not.
 *
 * <p>At most one refill is under way, and the lock is never held across a request.
 */
final class Buffer implements Snapshots.Holder {
  private static final Logger LOG = Logger.getLogger("io.fahao");

  /** The next lease is fetched once one part in this many of the newest is used. */
  private static final int PREFETCH_DIVISOR = 10;

  private final ReentrantLock lock = new ReentrantLock();
  private final ArrayDeque<Waiter> waiters = new ArrayDeque<>();
  private final Backoff backoff = new Backoff();
  private final Source source;
  private final Stock stock;
  private final Sizer sizer;
  private final Background background;
  private final long waitNanos;
  private final Usage.Counts counts;

  private volatile Delivery delivery = Delivery.UNKNOWN;
  private long lowWater;
  private boolean refilling;
  private boolean isRefillDropped;

  /** From a drop to the next call, nothing is fetched. */
  private boolean isResting;

  private Future<?> alarm;

  /** IDs are handed to a waiter, not left for it, so busier threads cannot starve it. */
  private final class Waiter {
    final Condition answered = lock.newCondition();
    final int count;
    List<Run> runs;
    FahaoException failure;
    boolean mustAskAServer;

    Waiter(int count) {
      this.count = count;
    }
  }

  Buffer(
      Source source,
      Stock stock,
      Sizer sizer,
      Background background,
      long waitNanos,
      Usage.Counts counts) {
    this.source = source;
    this.stock = stock;
    this.sizer = sizer;
    this.background = background;
    this.waitNanos = waitNanos;
    this.counts = counts;
    Snapshots.watch(this);
  }

  /**
   * Exactly {@code count} IDs, or nothing if this sequence must not be held. A count of 0 waits
   * until one is held.
   */
  Optional<List<Run>> take(int count) {
    lock.lock();
    try {
      background.checkOpen();
      if (delivery == Delivery.DIRECT || Snapshots.isUnderWay()) {
        return Optional.empty();
      }
      isResting = false;
      // Another thread may just have opened a window, and closing it would send that one back here.
      Run drawn = count == 1 ? stock.draw() : null;
      if (drawn != null) {
        return Optional.of(Collections.singletonList(drawn));
      }
      Waiter waiter = new Waiter(count);
      update(now -> serveOrEnqueue(waiter, now));
      return await(waiter);
    } finally {
      lock.unlock();
    }
  }

  /** Empty until a server has answered for this sequence. */
  OptionalLong held() {
    lock.lock();
    try {
      update(now -> {});
      return delivery == Delivery.UNKNOWN ? OptionalLong.empty() : OptionalLong.of(stock.size());
    } finally {
      lock.unlock();
    }
  }

  long issued() {
    lock.lock();
    try {
      update(now -> {});
      return stock.issued();
    } finally {
      lock.unlock();
    }
  }

  boolean isStocked() {
    return delivery.outlastsAnOutage();
  }

  /** Drops what is on its way too. */
  @Override
  public void dropHeld() {
    update(
        now -> {
          stock.clear();
          isRefillDropped = true;
          isResting = true;
          sendWaitersToServers();
        });
  }

  /** Follows the closing of the background, which is what keeps the stock empty afterwards. */
  void close() {
    lock.lock();
    try {
      stock.clear();
      waiters.forEach(waiter -> waiter.answered.signal());
    } finally {
      lock.unlock();
    }
  }

  /** Runs a change, given the time, on a stock that holds still. */
  private void update(LongConsumer change) {
    lock.lock();
    try {
      if (background.isClosed()) {
        return;
      }
      long now = System.nanoTime();
      stock.closeWindow();
      if (isDated()) {
        stock.dropStale(now);
      }
      try {
        change.accept(now);
      } finally {
        // Ending the window at the low-water mark brings a caller here to start the prefetch, so
        // the hot path needs no test for it.
        long aboveLowWater = stock.size() - lowWater;
        stock.openWindow(aboveLowWater > 0 ? aboveLowWater : Long.MAX_VALUE, isDated());
      }
    } finally {
      lock.unlock();
    }
  }

  private void serveOrEnqueue(Waiter waiter, long now) {
    if (!serve(waiter)) {
      backoff.throwIfPaused(now);
      waiters.add(waiter);
      counts.waits.add(Math.min(1, waiter.count));
    }
    refillIfDue(now);
  }

  private void sendWaitersToServers() {
    for (Waiter waiter; (waiter = waiters.poll()) != null; ) {
      waiter.mustAskAServer = true;
      waiter.answered.signal();
    }
  }

  private boolean serve(Waiter waiter) {
    if (stock.size() < Math.max(1, waiter.count)) {
      return false;
    }
    waiter.runs = stock.take(waiter.count);
    waiter.answered.signal();
    return true;
  }

  private Optional<List<Run>> await(Waiter waiter) {
    try {
      for (long leftNanos = waitNanos; waiter.runs == null; ) {
        background.checkOpen();
        if (waiter.failure != null) {
          throw waiter.failure.forCaller("");
        }
        if (waiter.mustAskAServer) {
          return Optional.empty();
        }
        if (leftNanos <= 0) {
          throw FahaoException.retryable(
              FahaoException.UNAVAILABLE,
              "no IDs for '"
                  + source.name
                  + "' came within "
                  + TimeUnit.NANOSECONDS.toMillis(waitNanos)
                  + " ms; check the servers, or raise waitTimeout",
              null);
        }
        leftNanos = waiter.answered.awaitNanos(leftNanos);
      }
      return Optional.of(waiter.runs);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw FahaoException.refused(
          FahaoException.INTERRUPTED, "stopped waiting for IDs of '" + source.name + "'");
    } finally {
      waiters.remove(waiter);
    }
  }

  private void refillIfDue(long now) {
    if (refilling || isResting || backoff.remainingNanos(now) > 0) {
      return;
    }
    if (!waiters.isEmpty() || stock.size() <= lowWater || holdsStaleSnowflakes(now)) {
      long awaited = waiters.stream().mapToLong(waiter -> waiter.count).sum();
      int count = sizer.next(stock.issued(), awaited, now);
      boolean isShort = !waiters.isEmpty() || sizer.isFew(stock.size());
      background.run(() -> refill(count, isShort));
      refilling = true;
      isRefillDropped = false;
    }
  }

  private void refill(int count, boolean isShort) {
    counts.requests.increment();
    try {
      Lease lease = source.lease(count, isShort);
      update(now -> received(lease, now));
    } catch (FahaoException e) {
      report(e);
    } catch (RuntimeException | Error e) {
      // Left unreported, this would stop the sequence's refills for good.
      String detail = "the refill of '" + source.name + "' failed with " + e;
      report(FahaoException.retryable(FahaoException.UNAVAILABLE, detail, e));
    }
  }

  private void report(FahaoException failure) {
    counts.failures.increment();
    boolean firstInARow = !backoff.isFailing();
    update(now -> failed(failure, now));
    // While IDs are held no caller sees the failure, so the log is the only warning.
    if (firstInARow && !background.isClosed()) {
      LOG.warning("cannot refill '" + source.name + "': " + failure.getMessage());
    }
  }

  private void received(Lease lease, long now) {
    refilling = false;
    backoff.succeeded();
    if (isRefillDropped) {
      refillIfDue(now);
      return;
    }
    delivery = lease.delivery;
    if (delivery == Delivery.DIRECT) {
      sendWaitersToServers();
      return;
    }
    if (delivery == Delivery.SNOWFLAKE) {
      stock.dropStale(now);
    }
    sizer.leased(lease, stock.issued(), now);
    stock.add(lease);
    lowWater = Math.max(0, lease.size() - Math.max(1, lease.size() / PREFETCH_DIVISOR));
    waiters.removeIf(this::serve);
    // Dated IDs are fetched only on a caller's account: unused, they just burn the day's numbers.
    if (!isDated() || !waiters.isEmpty()) {
      upkeep(now);
    }
  }

  private void failed(FahaoException failure, long now) {
    refilling = false;
    backoff.failed(failure, now);
    for (Waiter waiter; (waiter = waiters.poll()) != null; ) {
      waiter.failure = failure;
      waiter.answered.signal();
    }
    // A refusal is retried only for a caller, or a mistyped name would be polled for ever.
    // Snowflakes are the exception, since nothing else would replace the stale ones.
    if (delivery == Delivery.SNOWFLAKE || (failure.isRetryable() && !isDated())) {
      upkeep(now);
    }
  }

  private void upkeep(long now) {
    long pauseNanos = backoff.remainingNanos(now);
    if (pauseNanos > 0) {
      upkeepAfter(pauseNanos);
      return;
    }
    refillIfDue(now);
    if (!refilling && !isResting && delivery == Delivery.SNOWFLAKE) {
      upkeepAfter(stock.oldest().staleAtNanos - now);
    }
  }

  private void upkeepAfter(long delayNanos) {
    if (alarm != null) {
      alarm.cancel(false);
    }
    alarm = background.after(delayNanos, () -> update(this::upkeep));
  }

  private boolean holdsStaleSnowflakes(long now) {
    return delivery == Delivery.SNOWFLAKE && stock.size() > 0 && stock.oldest().isStale(now);
  }

  private boolean isDated() {
    return delivery == Delivery.DATED_BATCH;
  }
}
