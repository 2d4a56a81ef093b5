package io.fahao;

import java.time.LocalDate;
import java.util.Objects;
import java.util.Optional;

/**
 * Numbers without gaps, each bound to a reference of yours. It is thread-safe.
 *
 * <p>A number is bound in fahao's transaction, not in yours. If yours then fails, assign again with
 * the same reference, or void the entry. Asking again is always safe, and during an outage each
 * method does so by itself for up to 15 s.
 */
public final class Ledger {
  private final Book book;
  private final String key;
  private final LocalDate date;
  private final String label;

  Ledger(Book book) {
    this(book, null, null, null);
  }

  private Ledger(Book book, String key, LocalDate date, String label) {
    this.book = book;
    this.key = key;
    this.date = date;
    this.label = label;
  }

  /** The series of {@code key}, in a ledger with {@code keyed}. */
  public Ledger withKey(String key) {
    return new Ledger(book, Objects.requireNonNull(key, "key"), date, label);
  }

  /** The same ledger, whose new entries are for {@code date} and not for today. */
  public Ledger withDate(LocalDate date) {
    return new Ledger(book, key, Objects.requireNonNull(date, "date"), label);
  }

  /** The same ledger, whose new entries print {@code label} where the format asks for one. */
  public Ledger withLabel(String label) {
    return new Ledger(book, key, date, Objects.requireNonNull(label, "label"));
  }

  /** The entry of {@code ref}, of 1 to 512 bytes, which gets the next number if it has none. */
  public Entry assign(String ref) {
    return book.assign(key, ref, date, label);
  }

  /** The entry of {@code ref}, if it has one. */
  public Optional<Entry> find(String ref) {
    try {
      return Optional.of(book.find(key, ref));
    } catch (FahaoException e) {
      if (e.code().equals(FahaoException.UNKNOWN_KEY)) {
        return Optional.empty();
      }
      throw e;
    }
  }

  /** Makes the entry of {@code ref} void. This needs a token with the role {@code write}. */
  public Entry voidEntry(String ref, String reason) {
    return book.voidEntry(key, ref, reason);
  }
}
