package io.fahao;

import java.io.IOException;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.concurrent.ThreadLocalRandom;

/** Sends a request to one server after another until one gives a usable answer. */
final class Servers {
  /** Runs inside the attempt, so that a reply which fails a check moves on to the next server. */
  interface Reader<T> {
    T read(Reply reply) throws BadReplyException;
  }

  private final List<String> urls;
  private final Http http;

  /**
   * The last server that answered. Staying with it keeps IDs rising and keeps requests away from a
   * dead one; starting at random spreads clients over the cluster.
   */
  private volatile int preferred;

  Servers(List<String> urls, Http http) {
    this.urls = urls;
    this.http = http;
    preferred = ThreadLocalRandom.current().nextInt(urls.size());
  }

  /** Repeating a request is safe: IDs in a lost reply are a gap, and are never sent again. */
  <T> T post(String path, Reader<T> reader) {
    StringJoiner reasons = new StringJoiner("; ");
    String code = FahaoException.UNAVAILABLE;
    Exception cause = null;
    int start = preferred;
    for (int tried = 0; tried < urls.size(); tried++) {
      int index = (start + tried) % urls.size();
      String url = urls.get(index);
      try {
        T result = reader.read(http.post(url + path));
        preferred = index;
        return result;
      } catch (FahaoException e) {
        if (!e.isRetryable()) {
          preferred = index;
          throw e;
        }
        code = e.code();
        reasons.add(url + " said " + e.getMessage());
        cause = e;
      } catch (IOException e) {
        reasons.add(
            url
                + (e instanceof BadReplyException
                    ? " sent a bad reply: " + e.getMessage()
                    : " did not answer: " + e));
        cause = e;
      }
    }
    throw FahaoException.retryable(
        code, "POST " + path + " failed on every server (" + reasons + ")", cause);
  }

  Map<String, Boolean> probe() {
    Map<String, Boolean> ready = new LinkedHashMap<>();
    urls.forEach(url -> ready.put(url, http.answersOk(url + "/readyz")));
    return ready;
  }
}
