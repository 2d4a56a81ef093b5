package io.fahao.example;

import static org.springframework.test.web.servlet.request.MockMvcRequestBuilders.get;
import static org.springframework.test.web.servlet.request.MockMvcRequestBuilders.post;
import static org.springframework.test.web.servlet.result.MockMvcResultMatchers.jsonPath;
import static org.springframework.test.web.servlet.result.MockMvcResultMatchers.status;

import io.fahao.FahaoClient;
import io.fahao.testkit.Cluster;
import io.fahao.testkit.Node;
import java.io.IOException;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.test.autoconfigure.web.servlet.AutoConfigureMockMvc;
import org.springframework.boot.test.context.SpringBootTest;
import org.springframework.test.context.DynamicPropertyRegistry;
import org.springframework.test.context.DynamicPropertySource;
import org.springframework.test.web.servlet.MockMvc;

@Tag("server")
@SpringBootTest
@AutoConfigureMockMvc
class OrderApplicationTest {
  private static Cluster cluster;

  @BeforeAll
  static void startFahao() throws IOException {
    cluster = Cluster.start(1);
  }

  @AfterAll
  static void stopFahao() throws IOException {
    if (cluster != null) {
      cluster.close();
    }
  }

  @DynamicPropertySource
  static void pointAtFahao(DynamicPropertyRegistry properties) {
    properties.add("fahao.servers", () -> cluster.urls()[0]);
  }

  @Test
  void ordersAreNumberedUntilTheHeldIdsRunOut(@Autowired MockMvc http, @Autowired FahaoClient fahao)
      throws Exception {
    http.perform(post("/orders"))
        .andExpectAll(status().isCreated(), jsonPath("id").isString(), jsonPath("number").value(1));

    cluster.nodes().forEach(Node::kill);
    http.perform(post("/orders")).andExpect(jsonPath("number").value(2));
    http.perform(get("/actuator/health"))
        .andExpectAll(
            status().isOk(), jsonPath("components.fahao.details.held.default").value(998));

    fahao.nextIds("default", 998);
    http.perform(post("/orders"))
        .andExpectAll(
            status().isServiceUnavailable(),
            jsonPath("detail").value("cannot number the order: unavailable"));
    http.perform(get("/actuator/health"))
        .andExpect(jsonPath("components.fahao.status").value("DOWN"));
  }
}
