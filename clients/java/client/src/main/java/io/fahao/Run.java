package io.fahao;

/** An immutable series of IDs: evenly spaced numbers, or part of a batch of ready texts. */
final class Run {
  /** The first number, or the first index into {@link #texts}. */
  final long first;

  final long stride;
  final int size;

  /** Null for numbers. */
  private final String[] texts;

  /** Has a meaning only if the sequence's delivery goes stale. */
  final long staleAtNanos;

  private Run(long first, long stride, int size, String[] texts, long staleAtNanos) {
    this.first = first;
    this.stride = stride;
    this.size = size;
    this.texts = texts;
    this.staleAtNanos = staleAtNanos;
  }

  static Run ofNumbers(long first, long stride, int size, long staleAtNanos) {
    return new Run(first, stride, size, null, staleAtNanos);
  }

  static Run ofTexts(String[] texts, long staleAtNanos) {
    return new Run(0, 1, texts.length, texts, staleAtNanos);
  }

  Run slice(int from, int count) {
    return new Run(at(from), stride, count, texts, staleAtNanos);
  }

  boolean isNumbers() {
    return texts == null;
  }

  boolean isStale(long nowNanos) {
    return nowNanos - staleAtNanos >= 0;
  }

  long last() {
    return at(size - 1);
  }

  long id(long index) {
    if (isNumbers()) {
      return at(index);
    }
    long id = Digits.parse(text(index));
    if (id == Digits.INVALID) {
      throw FahaoException.refused(
          FahaoException.BAD_REQUEST,
          "ID '" + text(index) + "' does not fit a long; call nextString for this sequence");
    }
    return id;
  }

  String text(long index) {
    return isNumbers() ? Long.toString(at(index)) : texts[(int) at(index)];
  }

  private long at(long index) {
    return first + index * stride;
  }

  @Override
  public String toString() {
    return text(0) + ".." + text(size - 1) + " by " + stride;
  }
}
