package io.fahao;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.Proxy;
import java.net.ProxySelector;
import java.net.Socket;
import java.net.URI;
import java.util.ArrayDeque;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import javax.net.ssl.HttpsURLConnection;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLParameters;
import javax.net.ssl.SSLSocket;
import javax.net.ssl.SSLSocketFactory;
import org.apache.hc.core5.http.config.Http1Config;
import org.apache.hc.core5.http.impl.io.DefaultBHttpClientConnection;
import org.apache.hc.core5.io.CloseMode;

/** A client's connections. The JDK's own pool keeps only five, and cannot be emptied. */
final class Connections implements Snapshots.Holder {
  /** For each server. Each thread that asks at once needs one. */
  private static final int MAX_IDLE = 256;

  /** After longer, a firewall may have forgotten it, and a request would wait out its timeout. */
  private static final long MAX_IDLE_NANOS = TimeUnit.SECONDS.toNanos(20);

  private static final Http1Config LIMITS =
      Http1Config.custom().setMaxHeaderCount(200).setMaxLineLength(16 << 10).build();

  static final class Connection extends DefaultBHttpClientConnection {
    private final String origin;
    private long idleSinceNanos;

    private Connection(String origin) {
      super(LIMITS);
      this.origin = origin;
    }

    void discard() {
      close(CloseMode.IMMEDIATE);
    }
  }

  private final Map<String, ArrayDeque<Connection>> idle = new HashMap<>();
  private final int connectTimeoutMs;
  private final int readTimeoutMs;
  private final SSLContext tls;
  private boolean isClosed;

  /** The TLS context may be null. */
  Connections(int connectTimeoutMs, int readTimeoutMs, SSLContext tls) {
    this.connectTimeoutMs = connectTimeoutMs;
    this.readTimeoutMs = readTimeoutMs;
    this.tls = tls;
    Snapshots.watch(this);
  }

  /** The connection that was used last, or null. */
  synchronized Connection reuse(URI server) {
    ArrayDeque<Connection> kept = idle.computeIfAbsent(origin(server), key -> new ArrayDeque<>());
    while (!kept.isEmpty() && System.nanoTime() - kept.getFirst().idleSinceNanos > MAX_IDLE_NANOS) {
      kept.removeFirst().discard();
    }
    return kept.pollLast();
  }

  synchronized void keep(Connection connection) {
    ArrayDeque<Connection> kept =
        idle.computeIfAbsent(connection.origin, key -> new ArrayDeque<>());
    if (isClosed || Snapshots.isUnderWay() || kept.size() == MAX_IDLE) {
      connection.discard();
    } else {
      connection.idleSinceNanos = System.nanoTime();
      kept.addLast(connection);
    }
  }

  Connection open(URI server) throws IOException {
    boolean isSecure = server.getScheme().equals("https");
    int port = server.getPort() >= 0 ? server.getPort() : isSecure ? 443 : 80;
    ProxySelector proxies = ProxySelector.getDefault();
    Proxy proxy = proxies == null ? Proxy.NO_PROXY : proxies.select(server).get(0);
    Socket socket = new Socket(proxy);
    try {
      socket.setTcpNoDelay(true);
      socket.setSoTimeout(readTimeoutMs);
      socket.connect(
          proxy.type() == Proxy.Type.DIRECT
              ? new InetSocketAddress(server.getHost(), port)
              : InetSocketAddress.createUnresolved(server.getHost(), port),
          connectTimeoutMs);
      Connection connection = new Connection(origin(server));
      connection.bind(isSecure ? secured(socket, server.getHost(), port) : socket);
      return connection;
    } catch (IOException | RuntimeException e) {
      socket.close();
      throw e;
    }
  }

  /** Clones that shared a connection could read the same reply, and CRaC refuses an open one. */
  @Override
  public synchronized void dropHeld() {
    idle.values().forEach(kept -> kept.forEach(Connection::discard));
    idle.clear();
  }

  synchronized void close() {
    isClosed = true;
    dropHeld();
  }

  private Socket secured(Socket plain, String host, int port) throws IOException {
    SSLSocketFactory factory =
        tls == null ? HttpsURLConnection.getDefaultSSLSocketFactory() : tls.getSocketFactory();
    SSLSocket socket = (SSLSocket) factory.createSocket(plain, host, port, true);
    SSLParameters parameters = socket.getSSLParameters();
    // Without this, a certificate for any host would do.
    parameters.setEndpointIdentificationAlgorithm("HTTPS");
    socket.setSSLParameters(parameters);
    socket.startHandshake();
    return socket;
  }

  private static String origin(URI server) {
    return server.getScheme() + "://" + server.getRawAuthority();
  }
}
