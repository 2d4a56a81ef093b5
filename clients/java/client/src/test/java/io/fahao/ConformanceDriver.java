package io.fahao;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;
import java.time.Duration;
import java.time.LocalDate;
import java.util.Arrays;
import java.util.stream.Collectors;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManagerFactory;

/** The Java client's driver for the suite in clients/conformance, whose README has the protocol. */
final class ConformanceDriver {
  private FahaoIds client;

  public static void main(String[] arguments) throws IOException, GeneralSecurityException {
    ConformanceDriver driver = new ConformanceDriver();
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    PrintStream output = new PrintStream(System.out, true, "UTF-8");
    for (String line = input.readLine(); line != null; line = input.readLine()) {
      try {
        output.println("ok\t" + driver.obey(line.split("\t", -1)));
      } catch (FahaoException e) {
        output.println("error\t" + e.code() + "\t" + e.getMessage().replace('\n', ' '));
      } catch (IllegalArgumentException e) {
        output.println("error\tbad_request\t" + e.getMessage());
      } catch (IllegalStateException closed) {
        output.println("error\tunavailable\t" + closed.getMessage());
      }
    }
  }

  private String obey(String[] words) throws IOException, GeneralSecurityException {
    switch (words[0]) {
      case "open":
        client = open(words[1], words[2], words[3], words[4], words[5]);
        return "";
      case "double":
        client = new InMemoryIds().withShardBits(words[1], Integer.parseInt(words[2]));
        return "";
      case "drop":
        ((FahaoClient) client).dropHeld();
        return "";
      case "close":
        ((FahaoClient) client).close();
        return "";
      case "assign":
        return words(ledger(words).assign(words[2]));
      case "find":
        return ledger(words).find(words[2]).map(ConformanceDriver::words).orElse("");
      case "void":
        return words(ledger(words).voidEntry(words[2], words[4]));
      default:
        return draw(words[0], words[1], Integer.parseInt(words[2]), words[3], words[4]);
    }
  }

  private Ledger ledger(String[] words) {
    Ledger ledger = client.ledger(words[1]);
    ledger = words[5].isEmpty() ? ledger : ledger.withDate(LocalDate.parse(words[5]));
    ledger = words[6].isEmpty() ? ledger : ledger.withLabel(words[6]);
    return words[3].isEmpty() ? ledger : ledger.withKey(words[3]);
  }

  private static String words(Entry entry) {
    return String.join(
        "\t",
        entry.id(),
        Long.toString(entry.number()),
        entry.isVoid() ? "void" : "issued",
        entry.date().map(LocalDate::toString).orElse(""),
        Long.toString(entry.time().getEpochSecond()),
        entry.reason().orElse(""));
  }

  private String draw(String call, String name, int count, String key, String shard) {
    if (call.equals("string")) {
      return key.isEmpty() ? client.nextString(name) : client.nextStringOf(name, key);
    }
    if (call.equals("ids")) {
      long[] ids = key.isEmpty() ? client.nextIds(name, count) : client.nextIdsOf(name, key, count);
      return Arrays.stream(ids).mapToObj(Long::toString).collect(Collectors.joining("\t"));
    }
    if (!shard.isEmpty()) {
      return Long.toString(client.nextId(name, Long.parseLong(shard)));
    }
    return Long.toString(key.isEmpty() ? client.nextId(name) : client.nextIdOf(name, key));
  }

  private static FahaoClient open(
      String servers, String token, String caFile, String timeoutMs, String step)
      throws IOException, GeneralSecurityException {
    FahaoClient.Builder builder =
        FahaoClient.builder()
            .servers(servers.split(","))
            .requestTimeout(Duration.ofMillis(Long.parseLong(timeoutMs)))
            .minLease(Integer.parseInt(step));
    if (!token.isEmpty()) {
      builder.token(token);
    }
    if (!caFile.isEmpty()) {
      builder.sslContext(trusting(caFile));
    }
    return builder.build();
  }

  private static SSLContext trusting(String caFile) throws IOException, GeneralSecurityException {
    KeyStore authorities = KeyStore.getInstance(KeyStore.getDefaultType());
    authorities.load(null, null);
    try (InputStream pem = Files.newInputStream(Paths.get(caFile))) {
      authorities.setCertificateEntry(
          "ca", CertificateFactory.getInstance("X.509").generateCertificate(pem));
    }
    TrustManagerFactory trust = TrustManagerFactory.getInstance("PKIX");
    trust.init(authorities);
    SSLContext context = SSLContext.getInstance("TLS");
    context.init(null, trust.getTrustManagers(), null);
    return context;
  }
}
