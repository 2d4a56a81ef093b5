package io.fahao;

import java.net.URI;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BiConsumer;
import javax.net.ssl.SSLContext;

/**
 * Issues IDs from ranges that it leases ahead of need, so that an ID costs no network call and the
 * servers can be down for a while. It is thread-safe: make one for the whole application.
 *
 * <pre>{@code
 * try (FahaoClient fahao = FahaoClient.builder().servers("http://127.0.0.1:8080").build()) {
 *   long id = fahao.nextId("orders");
 * }
 * }</pre>
 *
 * <p>Every method that issues IDs throws {@link FahaoException} when it cannot, and {@link
 * IllegalStateException} after {@link #close()}. The client keeps a little state for each name it
 * is given, so do not pass it names from untrusted input.
 */
public final class FahaoClient implements FahaoIds, AutoCloseable {
  private final ConcurrentHashMap<String, Sequence> sequences = new ConcurrentHashMap<>();
  private final ConcurrentHashMap<String, Ledger> ledgers = new ConcurrentHashMap<>();
  private final List<BiConsumer<String, Sequence>> watchers = new ArrayList<>();
  private final Background background = new Background();
  private final Servers servers;
  private final Connections connections;
  private final int minLease;
  private final long runwayNanos;
  private final long waitNanos;

  private FahaoClient(Builder builder) {
    Http http =
        new Http(builder.token, builder.connectTimeout, builder.requestTimeout, builder.sslContext);
    servers = new Servers(builder.servers, http);
    connections = http.connections;
    minLease = builder.minLease;
    runwayNanos = builder.runway.toNanos();
    waitNanos = builder.waitTimeout.toNanos();
  }

  /** Starts a configuration, in which only {@link Builder#servers} is required. */
  public static Builder builder() {
    return new Builder();
  }

  @Override
  public long nextId(String name) {
    return sequence(name).nextId();
  }

  @Override
  public long nextId(String name, long shard) {
    return sequence(name).nextId(shard);
  }

  @Override
  public long[] nextIds(String name, int count) {
    return sequence(name).nextIds(count);
  }

  @Override
  public String nextString(String name) {
    return sequence(name).nextString();
  }

  @Override
  public long nextIdOf(String name, String key) {
    return sequence(name).nextIdOf(key);
  }

  @Override
  public long[] nextIdsOf(String name, String key, int count) {
    return sequence(name).nextIdsOf(key, count);
  }

  @Override
  public String nextStringOf(String name, String key) {
    return sequence(name).nextStringOf(key);
  }

  @Override
  public Decoded decode(String name, String id) {
    return sequence(name).decode(id);
  }

  /** The handle of one sequence, which saves the look-up by name. Getting it sends no request. */
  public Sequence sequence(String name) {
    Sequence sequence = sequences.get(name);
    return sequence != null ? sequence : open(name);
  }

  @Override
  public Ledger ledger(String name) {
    return ledgers.computeIfAbsent(
        name, key -> new Ledger(new RemoteBook(name, servers, background)));
  }

  private synchronized Sequence open(String name) {
    background.checkOpen();
    if (name.isEmpty()) {
      throw new IllegalArgumentException("the sequence name is empty");
    }
    if (!sequences.containsKey(name)) {
      Sizer sizer = new Sizer(minLease, runwayNanos);
      Sequence sequence = new Sequence(new Source(name, servers), sizer, background, waitNanos);
      sequences.put(name, sequence);
      watchers.forEach(watcher -> watcher.accept(name, sequence));
    }
    return sequences.get(name);
  }

  /** Calls {@code watcher} once for each sequence in use, now and later, with its name. */
  public synchronized void watch(BiConsumer<String, Sequence> watcher) {
    watchers.add(watcher);
    sequences.forEach(watcher);
  }

  /** How many IDs are in memory for each sequence that a server has answered for, by name. */
  public Map<String, Long> held() {
    Map<String, Long> held = new TreeMap<>();
    sequences.forEach((name, sequence) -> sequence.held().ifPresent(n -> held.put(name, n)));
    return held;
  }

  /** Asks all servers whether they are ready, and returns the answers by URL. */
  public Map<String, Boolean> probeServers() {
    return servers.probe();
  }

  /**
   * The same for a health check. It returns within {@code limit}, and a moment after the first
   * server is ready. One that has not answered by then counts as not ready.
   */
  public Map<String, Boolean> probeServers(Duration limit) {
    return servers.probe(limit);
  }

  /**
   * Drops the held IDs, which leaves a gap, and holds none until the next call. Call it before a
   * snapshot of the process is taken. Under CRaC and AWS Lambda's SnapStart the client does so by
   * itself.
   */
  public void dropHeld() {
    sequences.values().forEach(Sequence::dropHeld);
    connections.dropHeld();
  }

  /** Stops the background threads and drops the held IDs, which leaves a gap. */
  @Override
  public synchronized void close() {
    background.close();
    sequences.values().forEach(Sequence::close);
    connections.close();
  }

  /** The client's settings. A bad value is an {@link IllegalArgumentException} at once. */
  public static final class Builder {
    private static final Duration MAX_DURATION = Duration.ofDays(7);

    private List<String> servers = new ArrayList<>();
    private String token;
    private SSLContext sslContext;
    private Duration connectTimeout = Duration.ofSeconds(2);
    private Duration requestTimeout = Duration.ofSeconds(2);
    private Duration waitTimeout = Duration.ofSeconds(30);
    private Duration runway = Duration.ofMinutes(10);
    private int minLease = 1000;

    private Builder() {}

    /**
     * The base URLs of one cluster's servers, {@code http} or {@code https}, with a path if they
     * sit behind a proxy. The client picks one at random and stays with it until it fails.
     */
    public Builder servers(String... urls) {
      List<String> checked = new ArrayList<>();
      for (String url : urls) {
        URI uri = URI.create(url);
        if (uri.getRawUserInfo() != null) {
          throw new IllegalArgumentException("a server URL holds a user name; use token() instead");
        }
        if (!url.matches("https?://[^?#]+") || uri.getHost() == null || uri.getPort() > 65535) {
          throw new IllegalArgumentException(
              "server '" + url + "' is not a base URL; write it like http://127.0.0.1:8080");
        }
        checked.add(url.replaceAll("/+$", ""));
      }
      servers = checked;
      return this;
    }

    /** The bearer token, for sequences that need one. By default none is sent. */
    public Builder token(String token) {
      if (!token.matches("[!-~]+")) {
        throw new IllegalArgumentException(
            "the token is empty or holds a space, a line break or a non-ASCII character;"
                + " pass it exactly as the server printed it");
      }
      this.token = token;
      return this;
    }

    /** The trust and the client certificate for HTTPS. By default, the JVM's. */
    public Builder sslContext(SSLContext context) {
      sslContext = Objects.requireNonNull(context, "sslContext");
      return this;
    }

    /** How long to try to connect to one server before going to the next. Default: 2 s. */
    public Builder connectTimeout(Duration timeout) {
      connectTimeout = checked("connectTimeout", timeout);
      return this;
    }

    /** How long to wait for one server's reply before going to the next. Default: 2 s. */
    public Builder requestTimeout(Duration timeout) {
      requestTimeout = checked("requestTimeout", timeout);
      return this;
    }

    /** How long a caller that finds no ID in memory waits for the refill. Default: 30 s. */
    public Builder waitTimeout(Duration timeout) {
      waitTimeout = checked("waitTimeout", timeout);
      return this;
    }

    /** How long one lease should last at the observed rate. Default: 10 minutes. */
    public Builder runway(Duration runway) {
      this.runway = checked("runway", runway);
      return this;
    }

    /** The size of the first lease, and the least of later ones. Default: 1000. */
    public Builder minLease(int count) {
      if (count < 1 || count > Delivery.RANGES.maxCount) {
        throw new IllegalArgumentException(
            "minLease is " + count + "; use 1 to " + Delivery.RANGES.maxCount);
      }
      minLease = count;
      return this;
    }

    /** Makes the client. It contacts no server until the first ID is asked for. */
    public FahaoClient build() {
      if (servers.isEmpty()) {
        throw new IllegalArgumentException(
            "no servers are set; give at least one, like http://127.0.0.1:8080");
      }
      return new FahaoClient(this);
    }

    private static Duration checked(String setting, Duration value) {
      if (value.compareTo(MAX_DURATION) > 0 || value.isNegative() || value.toMillis() < 1) {
        throw new IllegalArgumentException(
            setting + " is " + value + "; use 1 ms to " + MAX_DURATION.toDays() + " days");
      }
      return value;
    }
  }
}
