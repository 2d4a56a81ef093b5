package io.fahao;

import java.util.Collections;

/** The requests for one sequence. Only {@link #ids} may be called from several threads at once. */
final class Source {
  final String name;
  private final Servers servers;
  private final RecentRanges recent = new RecentRanges();

  /** The server's word that this sequence comes in batches; null while it may be leased. */
  private Lease batchTerms;

  Source(String name, Servers servers) {
    this.name = name;
    this.servers = servers;
  }

  /** Up to {@code count} IDs to hold. */
  Lease lease(int count) {
    if (batchTerms != null) {
      return batch(count);
    }
    Lease lease =
        servers.post(
            path("leases", count),
            reply -> {
              Lease read = reply.lease(count);
              recent.admit(read.runs);
              return read;
            });
    if (lease.delivery == Delivery.BATCH || lease.delivery == Delivery.DATED_BATCH) {
      batchTerms = lease;
    }
    return lease;
  }

  /** Exactly {@code count} IDs for use at once. */
  Run ids(int count, String parameters) {
    return servers.post(path("ids", count) + parameters, reply -> reply.ids(count, 0));
  }

  /** A batch is all or nothing, so a sequence's last IDs come only in ever smaller ones. */
  private Lease batch(int count) {
    long freshNanos = batchTerms.freshNanos;
    try {
      Run run = servers.post(path("ids", count), reply -> reply.ids(count, freshNanos));
      return new Lease(batchTerms.delivery, freshNanos, Collections.singletonList(run));
    } catch (FahaoException e) {
      if (count > 1 && e.code().equals(FahaoException.EXHAUSTED)) {
        return batch(count / 2);
      }
      throw e;
    }
  }

  private String path(String route, int count) {
    return "/v1/" + route + "/" + Http.encode(name) + "?count=" + count;
  }
}
