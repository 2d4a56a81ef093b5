package io.fahao;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.fahao.Connections.Connection;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.net.SocketException;
import java.net.SocketTimeoutException;
import java.net.URI;
import java.time.Duration;
import java.util.concurrent.TimeUnit;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLException;
import org.apache.hc.core5.http.ClassicHttpRequest;
import org.apache.hc.core5.http.ClassicHttpResponse;
import org.apache.hc.core5.http.ContentType;
import org.apache.hc.core5.http.Header;
import org.apache.hc.core5.http.HttpException;
import org.apache.hc.core5.http.NoHttpResponseException;
import org.apache.hc.core5.http.impl.io.HttpRequestExecutor;
import org.apache.hc.core5.http.io.entity.ByteArrayEntity;
import org.apache.hc.core5.http.message.BasicClassicHttpRequest;
import org.apache.hc.core5.http.protocol.HttpCoreContext;

/** One HTTP exchange. It follows no redirect, which could carry the token to another host. */
final class Http {
  /** Room for the largest batch at over 300 bytes an ID. */
  static final int MAX_REPLY_BYTES = 32 << 20;

  /** How long a server waits for its store unless it is told otherwise. */
  private static final int SERVER_WAIT_MS = 5000;

  private static final HttpRequestExecutor EXECUTOR = new HttpRequestExecutor();

  private interface Reader<T> {
    T read(ClassicHttpResponse head, String body) throws BadReplyException;
  }

  final Connections connections;
  private final String token;
  private final int requestTimeoutMs;

  /** The token and the TLS context may be null. */
  Http(String token, Duration connectTimeout, Duration requestTimeout, SSLContext sslContext) {
    this.token = token;
    requestTimeoutMs = (int) requestTimeout.toMillis();
    connections = new Connections((int) connectTimeout.toMillis(), requestTimeoutMs, sslContext);
  }

  /** Percent-encodes a path segment or a query value. */
  static String encode(String text) {
    StringBuilder encoded = new StringBuilder();
    for (byte b : text.getBytes(UTF_8)) {
      if (b > 0 && (Character.isLetterOrDigit(b) || "-._~".indexOf(b) >= 0)) {
        encoded.append((char) b);
      } else {
        encoded.append(String.format("%%%02X", b & 0xff));
      }
    }
    return encoded.toString();
  }

  /** Adds a parameter to the query of {@code target}, unless its value is null. */
  static String with(String target, String name, Object value) {
    char separator = target.indexOf('?') < 0 ? '?' : '&';
    return value == null ? target : target + separator + name + "=" + encode(value.toString());
  }

  /** Makes a server name its store as the cause just before this client would give it up. */
  String withWait(String target) {
    int waitMs = requestTimeoutMs - requestTimeoutMs / 8;
    return waitMs < SERVER_WAIT_MS ? with(target, "wait_ms", waitMs) : target;
  }

  int requestTimeoutMs() {
    return requestTimeoutMs;
  }

  Reply send(String method, String url, String json) throws IOException {
    URI target = URI.create(url);
    ClassicHttpRequest request = request(method, target);
    request.addHeader("Accept", "application/json");
    if (token != null) {
      request.addHeader("Authorization", "Bearer " + token);
    }
    // Some proxies require the length even of an empty body.
    if (!method.equals("GET")) {
      byte[] body = json.getBytes(UTF_8);
      request.addHeader("Content-Length", body.length);
      request.addHeader("Content-Type", "application/json");
      request.setEntity(new ByteArrayEntity(body, ContentType.APPLICATION_JSON));
    }
    return ask(
        target,
        request,
        (head, body) -> {
          Header store = head.getFirstHeader("Fahao-Store");
          return new Reply(
              head.getCode(), store == null ? null : store.getValue(), body, System.nanoTime());
        });
  }

  boolean answersOk(String url) throws IOException {
    URI target = URI.create(url);
    return ask(target, request("GET", target), (head, body) -> head.getCode() == 200);
  }

  private static ClassicHttpRequest request(String method, URI target) {
    ClassicHttpRequest request = new BasicClassicHttpRequest(method, target);
    request.addHeader("Host", target.getRawAuthority());
    request.addHeader("User-Agent", "fahao-java");
    return request;
  }

  private <T> T ask(URI server, ClassicHttpRequest request, Reader<T> reader) throws IOException {
    Connection reused = connections.reuse(server);
    if (reused != null) {
      try {
        return exchange(reused, request, reader);
      } catch (NoHttpResponseException | SocketException | SSLException closedWhileIdle) {
        return exchange(connections.open(server), request, reader);
      }
    }
    return exchange(connections.open(server), request, reader);
  }

  private <T> T exchange(Connection connection, ClassicHttpRequest request, Reader<T> reader)
      throws IOException {
    boolean isReusable = false;
    try {
      HttpCoreContext context = HttpCoreContext.create();
      ClassicHttpResponse response = EXECUTOR.execute(request, connection, context);
      T result = reader.read(response, readBody(response));
      isReusable = EXECUTOR.keepAlive(request, response, connection, context);
      return result;
    } catch (HttpException e) {
      throw new BadReplyException("it is not HTTP: " + e.getMessage());
    } finally {
      if (isReusable) {
        connections.keep(connection);
      } else {
        connection.discard();
      }
    }
  }

  /** The stream is not closed, since that would read all the rest of a reply that is given up. */
  private String readBody(ClassicHttpResponse response) throws IOException {
    // The read timeout starts over with every byte, so alone it would not end a trickle.
    long deadlineNanos = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(requestTimeoutMs);
    ByteArrayOutputStream body = new ByteArrayOutputStream();
    byte[] chunk = new byte[8192];
    InputStream in = response.getEntity() == null ? null : response.getEntity().getContent();
    for (int read; in != null && (read = in.read(chunk)) >= 0; ) {
      body.write(chunk, 0, read);
      if (body.size() > MAX_REPLY_BYTES) {
        throw new BadReplyException("the body is longer than " + MAX_REPLY_BYTES + " bytes");
      }
      if (System.nanoTime() - deadlineNanos > 0) {
        throw new SocketTimeoutException("the reply took over " + requestTimeoutMs + " ms");
      }
    }
    return new String(body.toByteArray(), UTF_8);
  }
}
