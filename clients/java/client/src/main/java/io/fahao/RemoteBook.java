package io.fahao;

import com.grack.nanojson.JsonWriter;
import java.time.LocalDate;

/** A ledger on the servers. */
final class RemoteBook implements Book {
  private final StoreIdentity store = new StoreIdentity();
  private final String name;
  private final Servers servers;
  private final Background background;

  RemoteBook(String name, Servers servers, Background background) {
    this.name = name;
    this.servers = servers;
    this.background = background;
  }

  @Override
  public Entry assign(String key, String ref, LocalDate date, String label) {
    String dated = Http.with(target(key, ref, ""), "date", date);
    return send("PUT", Http.with(dated, "label", label), ref, "");
  }

  @Override
  public Entry find(String key, String ref) {
    return send("GET", target(key, ref, ""), ref, "");
  }

  @Override
  public Entry voidEntry(String key, String ref, String reason) {
    String json = JsonWriter.string().object().value("reason", reason).end().done();
    return send("POST", target(key, ref, "/void"), ref, json);
  }

  private String target(String key, String ref, String action) {
    if (ref.isEmpty()) {
      throw FahaoException.refused(
          FahaoException.BAD_REQUEST, "a reference has 1 to 512 bytes, and this one has 0");
    }
    // A proxy would take a segment of dots for a step in the path.
    String segment = Http.encode(ref).replace(".", "%2E");
    return Http.with(
        "/v1/ledgers/" + Http.encode(name) + "/entries/" + segment + action, "key", key);
  }

  private Entry send(String method, String target, String ref, String json) {
    background.checkOpen();
    return servers.persist(
        method,
        target,
        json,
        reply -> {
          Entry entry = reply.entry(ref);
          store.accept(reply.store());
          return entry;
        });
  }
}
