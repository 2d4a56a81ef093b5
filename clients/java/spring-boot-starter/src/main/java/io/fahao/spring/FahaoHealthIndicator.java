package io.fahao.spring;

import io.fahao.FahaoClient;
import java.util.Map;
import org.springframework.boot.actuate.health.Health;
import org.springframework.boot.actuate.health.HealthIndicator;

/**
 * Up while a server is ready, or while every sequence in use has IDs in memory. Going down with the
 * servers would take the application out of service just when its held IDs are of use.
 */
final class FahaoHealthIndicator implements HealthIndicator {
  private final FahaoClient client;

  FahaoHealthIndicator(FahaoClient client) {
    this.client = client;
  }

  @Override
  public Health health() {
    Map<String, Boolean> servers = client.probeServers();
    Map<String, Long> held = client.held();
    boolean canIssue = servers.containsValue(true) || (!held.isEmpty() && !held.containsValue(0L));
    return (canIssue ? Health.up() : Health.down())
        .withDetail("servers", servers)
        .withDetail("held", held)
        .build();
  }
}
