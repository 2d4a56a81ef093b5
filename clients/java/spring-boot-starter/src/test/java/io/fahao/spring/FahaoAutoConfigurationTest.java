package io.fahao.spring;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import io.fahao.FahaoClient;
import io.fahao.testkit.MockServer;
import java.io.IOException;
import java.util.concurrent.atomic.AtomicReference;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.boot.actuate.health.HealthIndicator;
import org.springframework.boot.actuate.health.Status;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.test.context.FilteredClassLoader;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;

class FahaoAutoConfigurationTest {
  private final ApplicationContextRunner bare =
      new ApplicationContextRunner()
          .withConfiguration(AutoConfigurations.of(FahaoAutoConfiguration.class));
  private MockServer server;
  private ApplicationContextRunner configured;

  @BeforeEach
  void startServer() throws IOException {
    server = MockServer.http(MockServer.counter());
    configured =
        bare.withPropertyValues("fahao.servers=" + server.url(), "fahao.request-timeout=1m");
  }

  @AfterEach
  void stopServer() {
    server.close();
  }

  @Test
  void propertiesReachTheClientWhichClosesWithTheContext() {
    AtomicReference<FahaoClient> client = new AtomicReference<>();
    configured
        .withPropertyValues("fahao.token=s3cret", "fahao.min-lease=77")
        .run(
            context -> {
              client.set(context.getBean(FahaoClient.class));
              assertThat(client.get().nextId("a")).isEqualTo(1);
            });
    MockServer.Call call = server.calls().get(0);
    assertThat(call.count()).isEqualTo(77);
    assertThat(call.exchange.getRequestHeaders().get("Authorization"))
        .containsExactly("Bearer s3cret");
    assertThatIllegalStateException().isThrownBy(() -> client.get().nextId("a"));
  }

  @ParameterizedTest
  @ValueSource(strings = {"connectTimeout", "requestTimeout", "waitTimeout", "runway"})
  void aBadDurationStopsTheStartAndIsNamed(String setting) {
    bare.withPropertyValues("fahao.servers=" + server.url(), "fahao." + setting + "=0s")
        .run(
            context -> assertThat(context).getFailure().hasMessageContaining(setting + " is PT0S"));
  }

  @Test
  void missingServersStopTheStart() {
    bare.run(context -> assertThat(context).getFailure().hasMessageContaining("fahao.servers"));
  }

  @Test
  void aCustomizerOverridesProperties() {
    configured
        .withPropertyValues("fahao.min-lease=77", "fahao.token=")
        .withBean(FahaoCustomizer.class, () -> builder -> builder.minLease(88))
        .run(context -> context.getBean(FahaoClient.class).nextId("a"));
    assertThat(server.calls().get(0).count()).isEqualTo(88);
  }

  @Test
  void theApplicationsOwnClientIsKeptAndGetsTheIndicator() {
    FahaoClient own = FahaoClient.builder().servers(server.url()).build();
    bare.withBean("own", FahaoClient.class, () -> own)
        .run(
            context -> {
              assertThat(context).getBean(FahaoClient.class).isSameAs(own);
              assertThat(context).hasSingleBean(HealthIndicator.class);
            });
  }

  @Test
  void theIndicatorIsOptional() {
    configured
        .withPropertyValues("management.health.fahao.enabled=false")
        .run(context -> assertThat(context).doesNotHaveBean("fahaoHealthIndicator"));
    configured
        .withClassLoader(new FilteredClassLoader("org.springframework.boot.actuate"))
        .run(
            context ->
                assertThat(context).hasBean("fahaoClient").doesNotHaveBean("fahaoHealthIndicator"));
  }

  @Test
  void healthIsDownOnlyWithNeitherAServerNorHeldIds() {
    configured.run(
        context -> {
          HealthIndicator indicator = context.getBean(HealthIndicator.class);
          FahaoClient client = context.getBean(FahaoClient.class);
          MockServer.Handler outage = MockServer.problem(503, "store_unavailable");
          server.answer(outage);
          assertThat(indicator.health().getStatus()).isEqualTo(Status.DOWN);

          server.answer(call -> call.reply(200, "ok"));
          assertThat(indicator.health().getStatus()).isEqualTo(Status.UP);

          server.answer(MockServer.counter());
          client.nextId("a");
          server.answer(outage);
          assertThat(indicator.health().getStatus()).isEqualTo(Status.UP);
          assertThat(indicator.health().getDetails().get("held")).hasToString("{a=999}");

          client.nextIds("a", 999);
          assertThat(indicator.health().getStatus()).isEqualTo(Status.DOWN);
        });
  }
}
