package io.fahao.example;

import io.fahao.FahaoClient;
import io.fahao.FahaoException;
import org.springframework.http.HttpStatus;
import org.springframework.http.ProblemDetail;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.ResponseStatus;
import org.springframework.web.bind.annotation.RestController;

@RestController
final class OrderController {
  /** The ID is text because JavaScript rounds numbers above 2^53. */
  record Order(String id, long number) {}

  private final FahaoClient fahao;

  OrderController(FahaoClient fahao) {
    this.fahao = fahao;
  }

  /** A new fahao store already has both of these sequences. */
  @PostMapping("/orders")
  @ResponseStatus(HttpStatus.CREATED)
  Order create() {
    return new Order(fahao.nextString("snowflake"), fahao.nextId("default"));
  }

  @ExceptionHandler
  ProblemDetail noId(FahaoException e) {
    HttpStatus status =
        e.isRetryable() ? HttpStatus.SERVICE_UNAVAILABLE : HttpStatus.INTERNAL_SERVER_ERROR;
    return ProblemDetail.forStatusAndDetail(status, "cannot number the order: " + e.code());
  }
}
