package io.fahao.spring;

import io.fahao.FahaoClient;

/** A bean that sets what properties cannot, such as an {@code SSLContext}. It runs after them. */
@FunctionalInterface
public interface FahaoCustomizer {
  /** Changes the builder of the auto-configured client. */
  void customize(FahaoClient.Builder builder);
}
