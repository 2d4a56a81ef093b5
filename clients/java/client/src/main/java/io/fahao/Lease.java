package io.fahao;

import java.util.List;

/** What one refill brought. It has no runs when the server only said how to ask. */
final class Lease {
  final Delivery delivery;

  /** Has a meaning only if the delivery goes stale. */
  final long freshNanos;

  final List<Run> runs;

  Lease(Delivery delivery, long freshNanos, List<Run> runs) {
    this.delivery = delivery;
    this.freshNanos = freshNanos;
    this.runs = runs;
  }

  long size() {
    return runs.stream().mapToLong(run -> run.size).sum();
  }
}
