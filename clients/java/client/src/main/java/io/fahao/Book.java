package io.fahao;

import java.time.LocalDate;

/** Where one ledger's entries are kept. A key, date or label may be null. */
interface Book {
  Entry assign(String key, String ref, LocalDate date, String label);

  /** Throws {@code unknown_key} if there is none. */
  Entry find(String key, String ref);

  Entry voidEntry(String key, String ref, String reason);
}
