package io.fahao;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.time.Instant;
import java.time.LocalDate;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;

/** A ledger of {@link InMemoryIds}. */
final class InMemoryBook implements Book {
  private static final int MAX_BYTES = 512;
  private static final int MAX_REASON_BYTES = 1024;

  /** By key, and then by reference. */
  private final Map<String, Map<String, Entry>> series = new HashMap<>();

  @Override
  public synchronized Entry assign(String key, String ref, LocalDate date, String label) {
    Map<String, Entry> entries = entries(key);
    return entries.computeIfAbsent(
        checked("reference", ref), absent -> newEntry(ref, entries.size() + 1, date, label));
  }

  @Override
  public synchronized Entry find(String key, String ref) {
    Entry entry = entries(key).get(checked("reference", ref));
    if (entry == null) {
      throw FahaoException.refused(FahaoException.UNKNOWN_KEY, "'" + ref + "' has no entry");
    }
    return entry;
  }

  @Override
  public synchronized Entry voidEntry(String key, String ref, String reason) {
    checked("reason", reason.trim().isEmpty() ? "" : reason, MAX_REASON_BYTES);
    Entry entry = find(key, ref);
    if (!entry.isVoid()) {
      LocalDate date = entry.date().orElse(null);
      entry = new Entry(ref, entry.id(), entry.number(), true, entry.time(), date, null, reason);
      entries(key).put(ref, entry);
    }
    return entry;
  }

  static String checked(String what, String text) {
    return checked(what, text, MAX_BYTES);
  }

  private static String checked(String what, String text, int most) {
    int bytes = text.getBytes(UTF_8).length;
    if (bytes < 1 || bytes > most) {
      throw FahaoException.refused(
          FahaoException.BAD_REQUEST,
          "a " + what + " has 1 to " + most + " bytes, and this one has " + bytes);
    }
    return text;
  }

  private Map<String, Entry> entries(String key) {
    return series.computeIfAbsent(
        key == null ? "" : checked("key", key), absent -> new HashMap<>());
  }

  private static Entry newEntry(String ref, long number, LocalDate date, String label) {
    LocalDate day = date == null ? LocalDate.now() : date;
    if (day.isAfter(LocalDate.now())) {
      throw FahaoException.refused(FahaoException.BAD_REQUEST, day + " is in the future");
    }
    String id = Objects.toString(label, "") + number;
    return new Entry(ref, id, number, false, Instant.now(), day, null, null);
  }
}
