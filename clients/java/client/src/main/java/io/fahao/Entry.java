package io.fahao;

import java.time.Instant;
import java.time.LocalDate;
import java.util.Optional;

/** One number of a {@link Ledger}. */
public final class Entry {
  private final String ref;
  private final String id;
  private final long number;
  private final boolean isVoid;
  private final Instant time;
  private final LocalDate date;
  private final String period;
  private final String reason;

  Entry(
      String ref,
      String id,
      long number,
      boolean isVoid,
      Instant time,
      LocalDate date,
      String period,
      String reason) {
    this.ref = ref;
    this.id = id;
    this.number = number;
    this.isVoid = isVoid;
    this.time = time;
    this.date = date;
    this.period = period;
    this.reason = reason;
  }

  /** The caller's reference. */
  public String ref() {
    return ref;
  }

  /** The number as the ledger's format prints it. */
  public String id() {
    return id;
  }

  /** The number within its period. */
  public long number() {
    return number;
  }

  /** Whether the number must not be used. */
  public boolean isVoid() {
    return isVoid;
  }

  /** When it was assigned. */
  public Instant time() {
    return time;
  }

  /** The day that it is for. An imported entry may have none. */
  public Optional<LocalDate> date() {
    return Optional.ofNullable(date);
  }

  /** Its period, if the ledger has {@code reset}. */
  public Optional<String> period() {
    return Optional.ofNullable(period);
  }

  /** Why it is void. */
  public Optional<String> reason() {
    return Optional.ofNullable(reason);
  }

  @Override
  public String toString() {
    return id + (isVoid ? " (void)" : "") + " for " + ref;
  }
}
