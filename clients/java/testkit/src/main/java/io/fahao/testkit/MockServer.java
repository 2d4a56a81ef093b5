package io.fahao.testkit;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import com.sun.net.httpserver.HttpsConfigurator;
import com.sun.net.httpserver.HttpsServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicLong;
import javax.net.ssl.SSLContext;

/** A loopback server that answers as it is told to, for what a real one will not do on demand. */
public final class MockServer implements AutoCloseable {
  static {
    // Without it every reply waits for a delayed acknowledgement.
    System.setProperty("sun.net.httpserver.nodelay", "true");
  }

  /** Answers one request. It may block: closing the server interrupts it. */
  public interface Handler {
    void handle(Call call) throws IOException, InterruptedException;
  }

  private final List<Call> calls = new CopyOnWriteArrayList<>();
  private final ExecutorService threads = Executors.newCachedThreadPool();
  private final HttpServer server;
  private volatile Handler handler;

  private MockServer(HttpServer server, Handler handler) throws IOException {
    this.server = server;
    this.handler = handler;
    server.bind(new InetSocketAddress("127.0.0.1", 0), 0);
    server.createContext("/", this::serve);
    server.setExecutor(threads);
    server.start();
  }

  public static MockServer http(Handler handler) throws IOException {
    return new MockServer(HttpServer.create(), handler);
  }

  public static MockServer https(SSLContext context, Handler handler) throws IOException {
    HttpsServer server = HttpsServer.create();
    server.setHttpsConfigurator(new HttpsConfigurator(context));
    return new MockServer(server, handler);
  }

  /** Leases consecutive numbers from 1. */
  public static Handler counter() {
    return counter("");
  }

  /** Leases consecutive numbers from 1, with further JSON members that each start with a comma. */
  public static Handler counter(String members) {
    AtomicLong granted = new AtomicLong();
    return call -> {
      long last = granted.addAndGet(call.count());
      long first = last - call.count() + 1;
      call.reply(
          200,
          "{'ranges':[{'first':'" + first + "','last':'" + last + "','stride':1}]" + members + "}");
    };
  }

  public static Handler problem(int status, String code) {
    return call ->
        call.reply(status, "{'status':" + status + ",'code':'" + code + "','detail':'as told'}");
  }

  /** Never answers. */
  public static Handler hang() {
    return call -> Thread.sleep(Long.MAX_VALUE);
  }

  public void answer(Handler handler) {
    this.handler = handler;
  }

  public String url() {
    String scheme = server instanceof HttpsServer ? "https" : "http";
    return scheme + "://127.0.0.1:" + server.getAddress().getPort();
  }

  /** Every request so far, in order of arrival. */
  public List<Call> calls() {
    return calls;
  }

  private void serve(HttpExchange exchange) throws IOException {
    // Read first, so that a test which has seen this call cannot still change its answer.
    Handler current = handler;
    Call call = new Call(exchange);
    calls.add(call);
    try {
      current.handle(call);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    } finally {
      exchange.close();
    }
  }

  @Override
  public void close() {
    threads.shutdownNow();
    server.stop(0);
  }

  /** One request. */
  public static final class Call {
    public final long arrivedAtNanos = System.nanoTime();
    public final HttpExchange exchange;

    private Call(HttpExchange exchange) {
      this.exchange = exchange;
    }

    /** The path and query as they were sent. */
    public String target() {
      return exchange.getRequestURI().toString();
    }

    public int count() {
      return Integer.parseInt(target().replaceAll(".*[?&]count=(\\d+).*", "$1"));
    }

    /** Single quotes in the body stand for double ones. */
    public void reply(int status, String json) throws IOException {
      byte[] body = json.replace('\'', '"').getBytes(UTF_8);
      exchange.sendResponseHeaders(status, body.length == 0 ? -1 : body.length);
      exchange.getResponseBody().write(body);
    }
  }
}
