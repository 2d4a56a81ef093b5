package io.fahao;

import static io.fahao.testkit.MockServer.counter;
import static org.junit.jupiter.api.Assertions.*;

import io.fahao.testkit.MockServer;
import io.fahao.testkit.MockServer.Call;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Proxy;
import java.net.ProxySelector;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketAddress;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.security.KeyStore;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManagerFactory;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class HttpTest extends Fixture {
  @Test
  void aRequestCarriesThePrefixTheEncodedNameAndTheToken() throws Exception {
    MockServer server = mock(counter());
    client(patient(server.url() + "/ids/").token("s3cret")).nextId("a b/c?%.号");
    Call call = server.calls().get(0);
    assertEquals("POST", call.exchange.getRequestMethod());
    assertEquals("/ids/v1/leases/a%20b%2Fc%3F%25.%E5%8F%B7?count=1000&or_held=true", call.target());
    assertEquals("Bearer s3cret", call.exchange.getRequestHeaders().getFirst("Authorization"));
    assertEquals("application/json", call.exchange.getRequestHeaders().getFirst("Accept"));
  }

  @Test
  void eachThreadKeepsAConnection() throws Exception {
    Set<InetSocketAddress> peers = ConcurrentHashMap.newKeySet();
    MockServer server = mock(counter());
    FahaoClient client = client(server);
    for (int round = 0; round < 3; round++) {
      CountDownLatch together = new CountDownLatch(32);
      server.answer(
          call -> {
            peers.add(call.exchange.getRemoteAddress());
            together.countDown();
            together.await();
            call.reply(200, "{'ids':['1']}");
          });
      assertEquals(32, union(onThreads(32, () -> client.nextIdsOf("a", "k", 1))).length);
    }
    assertEquals(32, peers.size());
  }

  @Test
  void theJvmsProxyIsAskedForATunnel() throws Exception {
    ServerSocket proxy = closing(new ServerSocket(0, 1, InetAddress.getLoopbackAddress()));
    ProxySelector original = ProxySelector.getDefault();
    closing(() -> ProxySelector.setDefault(original));
    ProxySelector.setDefault(
        new ProxySelector() {
          @Override
          public List<Proxy> select(URI uri) {
            InetSocketAddress address =
                InetSocketAddress.createUnresolved("127.0.0.1", proxy.getLocalPort());
            return Collections.singletonList(new Proxy(Proxy.Type.HTTP, address));
          }

          @Override
          public void connectFailed(URI uri, SocketAddress address, IOException failure) {}
        });
    FahaoClient client = client(patient("https://ids.invalid"));
    onThreads(1, () -> client.nextIdOf("a", "k"));
    Socket tunnel = closing(proxy.accept());
    BufferedReader asked =
        new BufferedReader(new InputStreamReader(tunnel.getInputStream(), "UTF-8"));
    assertEquals("CONNECT ids.invalid:443 HTTP/1.1", asked.readLine());
  }

  @Test
  void aRedirectIsNotFollowed() throws Exception {
    MockServer elsewhere = mock(counter());
    MockServer server =
        mock(
            call -> {
              call.exchange.getResponseHeaders().add("Location", elsewhere.url() + call.target());
              call.reply(307, "{}");
            });
    assertFails("unavailable", () -> client(server).nextId("a"));
    assertEquals(0, elsewhere.calls().size());
  }

  @Test
  void aReplyHasASizeLimit() throws Exception {
    String ids = "{'ids':['1']}";
    char[] spaces = new char[Http.MAX_REPLY_BYTES - ids.length()];
    Arrays.fill(spaces, ' ');
    String largest = ids + new String(spaces);
    MockServer server = mock(call -> call.reply(200, largest));
    FahaoClient client = client(server);
    assertEquals(1, client.nextIdOf("a", "k"));
    server.answer(call -> call.reply(200, largest + " "));
    String message = assertFails("unavailable", () -> client.nextIdOf("a", "k")).getMessage();
    assertTrue(message.contains("longer than"), message);
  }

  @Test
  void aProbeTellsReadyFromUnreadyAndSilent() throws Exception {
    MockServer ready = mock(call -> call.reply(200, "ok"));
    FahaoClient client =
        client(ready, mock(call -> call.reply(503, "")), mock(call -> call.exchange.close()));
    assertEquals(
        Arrays.asList(true, false, false), new ArrayList<>(client.probeServers().values()));
    assertEquals("/readyz", ready.calls().get(0).target());
  }

  @Test
  void httpsNeedsATrustedCertificateForTheRightHost(@TempDir Path directory) throws Exception {
    SSLContext tls = selfSigned(directory.resolve("right.p12"), "ip:127.0.0.1");
    MockServer server = closing(MockServer.https(tls, counter()));
    assertFails("unavailable", () -> client(server).nextId("a"));
    assertEquals(0, server.calls().size());
    assertEquals(1, client(patient(server.url()).sslContext(tls)).nextId("a"));

    SSLContext other = selfSigned(directory.resolve("other.p12"), "dns:other.invalid");
    MockServer misnamed = closing(MockServer.https(other, counter()));
    assertFails("unavailable", () -> client(patient(misnamed.url()).sslContext(other)).nextId("a"));
    assertEquals(0, misnamed.calls().size());
  }

  /** A context that both presents and trusts a new certificate. */
  private static SSLContext selfSigned(Path file, String subject) throws Exception {
    String password = "throwaway";
    List<String> command = new ArrayList<>();
    command.add(Paths.get(System.getProperty("java.home"), "bin", "keytool").toString());
    command.addAll(
        Arrays.asList("-genkeypair -keyalg EC -dname CN=test -storetype PKCS12".split(" ")));
    command.addAll(
        Arrays.asList(
            "-ext", "san=" + subject, "-storepass", password, "-keystore", file.toString()));
    assertEquals(0, new ProcessBuilder(command).start().waitFor(), "keytool's exit status");
    KeyStore store = KeyStore.getInstance("PKCS12");
    try (InputStream in = Files.newInputStream(file)) {
      store.load(in, password.toCharArray());
    }
    KeyManagerFactory keys = KeyManagerFactory.getInstance("PKIX");
    keys.init(store, password.toCharArray());
    TrustManagerFactory trust = TrustManagerFactory.getInstance("PKIX");
    trust.init(store);
    SSLContext context = SSLContext.getInstance("TLS");
    context.init(keys.getKeyManagers(), trust.getTrustManagers(), null);
    return context;
  }
}
