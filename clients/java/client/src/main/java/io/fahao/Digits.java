package io.fahao;

/** Reads an ID. {@link Long#parseLong} would also take signs and the digits of other scripts. */
final class Digits {
  static final long INVALID = -1;

  private Digits() {}

  /** The value of ASCII digits in 0..2^63-1, or {@link #INVALID}. */
  static long parse(String text) {
    long value = 0;
    for (int i = 0; i < text.length(); i++) {
      int digit = text.charAt(i) - '0';
      if (digit < 0 || digit > 9 || value > (Long.MAX_VALUE - digit) / 10) {
        return INVALID;
      }
      value = value * 10 + digit;
    }
    return text.isEmpty() ? INVALID : value;
  }
}
