package io.fahao.spring;

import io.fahao.FahaoClient;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.actuate.autoconfigure.health.ConditionalOnEnabledHealthIndicator;
import org.springframework.boot.actuate.health.HealthIndicator;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.boot.context.properties.PropertyMapper;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.util.Assert;

/** Provides a {@link FahaoClient} and, with the actuator, a health indicator for it. */
@AutoConfiguration
@EnableConfigurationProperties(FahaoProperties.class)
public final class FahaoAutoConfiguration {
  FahaoAutoConfiguration() {}

  @Bean
  @ConditionalOnMissingBean
  FahaoClient fahaoClient(FahaoProperties properties, ObjectProvider<FahaoCustomizer> customizers) {
    Assert.notEmpty(
        properties.getServers(), "fahao.servers is not set; give URLs like http://127.0.0.1:8080");
    FahaoClient.Builder builder =
        FahaoClient.builder().servers(properties.getServers().toArray(new String[0]));
    PropertyMapper map = PropertyMapper.get().alwaysApplyingWhenNonNull();
    map.from(properties::getToken).whenHasText().to(builder::token);
    map.from(properties::getConnectTimeout).to(builder::connectTimeout);
    map.from(properties::getRequestTimeout).to(builder::requestTimeout);
    map.from(properties::getWaitTimeout).to(builder::waitTimeout);
    map.from(properties::getRunway).to(builder::runway);
    map.from(properties::getMinLease).to(builder::minLease);
    customizers.orderedStream().forEach(customizer -> customizer.customize(builder));
    return builder.build();
  }

  /** A class of its own, so that the outer one loads without the actuator. */
  @Configuration(proxyBeanMethods = false)
  @ConditionalOnClass({HealthIndicator.class, ConditionalOnEnabledHealthIndicator.class})
  static final class WithActuator {
    @Bean
    @ConditionalOnEnabledHealthIndicator("fahao")
    @ConditionalOnMissingBean(name = "fahaoHealthIndicator")
    HealthIndicator fahaoHealthIndicator(FahaoClient client) {
      return new FahaoHealthIndicator(client);
    }
  }
}
