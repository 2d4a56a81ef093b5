package io.fahao.spring;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.springframework.boot.context.properties.ConfigurationProperties;

/** The {@code fahao.*} properties. One that is not set keeps the client's own default. */
@ConfigurationProperties("fahao")
public final class FahaoProperties {
  /** Base URLs of the fahao servers. Required. */
  private List<String> servers = new ArrayList<>();

  /** Bearer token, for sequences that need one. */
  private String token;

  /** How long to try to connect to one server. */
  private Duration connectTimeout;

  /** How long to wait for one server's reply. */
  private Duration requestTimeout;

  /** How long a caller that finds no ID in memory waits for the refill. */
  private Duration waitTimeout;

  /** How long one lease should last at the observed rate. */
  private Duration runway;

  /** Size of the first lease, and the least of later ones. */
  private Integer minLease;

  public List<String> getServers() {
    return servers;
  }

  public void setServers(List<String> servers) {
    this.servers = servers;
  }

  public String getToken() {
    return token;
  }

  public void setToken(String token) {
    this.token = token;
  }

  public Duration getConnectTimeout() {
    return connectTimeout;
  }

  public void setConnectTimeout(Duration connectTimeout) {
    this.connectTimeout = connectTimeout;
  }

  public Duration getRequestTimeout() {
    return requestTimeout;
  }

  public void setRequestTimeout(Duration requestTimeout) {
    this.requestTimeout = requestTimeout;
  }

  public Duration getWaitTimeout() {
    return waitTimeout;
  }

  public void setWaitTimeout(Duration waitTimeout) {
    this.waitTimeout = waitTimeout;
  }

  public Duration getRunway() {
    return runway;
  }

  public void setRunway(Duration runway) {
    this.runway = runway;
  }

  public Integer getMinLease() {
    return minLease;
  }

  public void setMinLease(Integer minLease) {
    this.minLease = minLease;
  }
}
