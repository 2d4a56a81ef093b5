package io.fahao;

import java.io.IOException;

/** A server answered, but not with anything that is safe to use. */
final class BadReplyException extends IOException {
  private static final long serialVersionUID = 1;

  BadReplyException(String reason) {
    super(reason);
  }
}
