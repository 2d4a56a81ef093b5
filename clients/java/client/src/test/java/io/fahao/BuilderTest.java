package io.fahao;

import static org.junit.jupiter.api.Assertions.*;

import java.time.Duration;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class BuilderTest {
  private final FahaoClient.Builder builder = FahaoClient.builder();

  private static String rejection(Executable call) {
    return assertThrows(IllegalArgumentException.class, call).getMessage();
  }

  @ParameterizedTest
  @ValueSource(
      strings = {"", "localhost:8080", "ftp://a", "http:///a", "http://a?b", "http://a:70000"})
  void aServerMustBeABaseUrl(String url) {
    assertTrue(rejection(() -> builder.servers(url)).contains("write it like"));
  }

  @Test
  void secretsStayOutOfMessages() {
    assertFalse(rejection(() -> builder.servers("http://me:s3cret@a")).contains("s3cret"));
    assertFalse(rejection(() -> builder.token("s3cret\n")).contains("s3cret"));
  }

  @Test
  void aRejectionNamesTheSetting() {
    assertTrue(rejection(builder::build).contains("servers"));
    assertTrue(rejection(() -> builder.minLease(0)).contains("minLease is 0"));
    assertTrue(rejection(() -> builder.minLease(10_000_001)).contains("10000000"));
    assertTrue(rejection(() -> builder.runway(Duration.ofDays(8))).contains("runway"));
    assertTrue(rejection(() -> builder.connectTimeout(Duration.ZERO)).contains("connectTimeout"));
  }

  @Test
  void aHandleIsSharedAndNeedsAName() {
    try (FahaoClient client = builder.servers("http://[::1]:8080").build()) {
      assertSame(client.sequence("a"), client.sequence("a"));
      assertTrue(rejection(() -> client.sequence("")).contains("empty"));
    }
  }
}
