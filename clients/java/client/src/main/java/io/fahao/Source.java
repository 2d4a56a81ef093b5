package io.fahao;

import java.util.Collections;

/** The requests for one sequence. Only one thread at a time may call {@link #lease}. */
final class Source {
  final String name;
  private final Servers servers;
  private final RecentRanges recent = new RecentRanges();
  private final StoreIdentity store = new StoreIdentity();

  /** The server's word that this sequence comes in batches; null while it may be leased. */
  private Lease batchTerms;

  /** If above 0, the IDs to hold are those of shard 0. It is set before the first of them comes. */
  private volatile int shardBits;

  Source(String name, Servers servers) {
    this.name = name;
    this.servers = servers;
  }

  int shardBits() {
    return shardBits;
  }

  /**
   * Up to {@code count} IDs to hold. With {@code orHeld}, a server whose store is down gives of its
   * own.
   */
  Lease lease(int count, boolean orHeld) {
    try {
      return batchTerms == null ? ranges(count, orHeld) : batch(count);
    } catch (FahaoException e) {
      // A request is all or nothing, so the last IDs of a sequence or a quota come only in smaller
      // ones.
      long smaller = e.code().equals(FahaoException.EXHAUSTED) ? count / 2 : e.fits();
      if (0 < smaller && smaller < count) {
        return lease((int) smaller, orHeld);
      }
      throw e;
    }
  }

  /** Exactly {@code count} IDs for use at once. */
  Run ids(int count, String parameters) {
    return servers.post(path("ids", count) + parameters, reply -> readIds(reply, count, 0));
  }

  Decoded decode(String id) {
    return servers.send(
        "GET", "/v1/decode/" + Http.encode(name) + "/" + Http.encode(id), "", Reply::decoded);
  }

  private Lease ranges(int count, boolean orHeld) {
    int knownBits = shardBits;
    String path = path("leases", count) + shardParameter() + (orHeld ? "&or_held=true" : "");
    Lease lease = servers.post(path, reply -> readLease(reply, count));
    if (shardBits != knownBits) {
      return ranges(count, orHeld);
    }
    if (lease.delivery == Delivery.BATCH || lease.delivery == Delivery.DATED_BATCH) {
      batchTerms = lease;
    }
    return lease;
  }

  private Lease batch(int count) {
    long freshNanos = batchTerms.freshNanos;
    Run run =
        servers.post(
            path("ids", count) + shardParameter(), reply -> readIds(reply, count, freshNanos));
    return new Lease(batchTerms.delivery, freshNanos, Collections.singletonList(run));
  }

  private Lease readLease(Reply reply, int count) throws BadReplyException {
    Lease lease = reply.lease(count);
    if (shardBits == 0) {
      shardBits = reply.shardBits();
    }
    if (!lease.runs.isEmpty()) {
      // Checked first, so that another store's ranges are not remembered as issued.
      store.check(reply.store());
      recent.admit(lease.runs);
      store.accept(reply.store());
    }
    return lease;
  }

  private Run readIds(Reply reply, int count, long freshNanos) throws BadReplyException {
    Run run = reply.ids(count, freshNanos);
    store.accept(reply.store());
    return run;
  }

  private String shardParameter() {
    return shardBits > 0 ? "&shard=0" : "";
  }

  private String path(String route, int count) {
    return "/v1/" + route + "/" + Http.encode(name) + "?count=" + count;
  }
}
