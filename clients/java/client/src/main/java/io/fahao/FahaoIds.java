package io.fahao;

/**
 * A source of IDs. Code that depends on this, and not on {@link FahaoClient}, can be tested with
 * {@link InMemoryIds}. Every method throws {@link FahaoException} when it cannot answer.
 *
 * <p>A later release may add methods, which will have defaults.
 */
public interface FahaoIds {
  /** See {@link Sequence#nextId()}. */
  long nextId(String name);

  /** See {@link Sequence#nextId(long)}. */
  long nextId(String name, long shard);

  /** See {@link Sequence#nextIds(int)}. */
  long[] nextIds(String name, int count);

  /** See {@link Sequence#nextString()}. */
  String nextString(String name);

  /** See {@link Sequence#nextIdOf}. */
  long nextIdOf(String name, String key);

  /** See {@link Sequence#nextIdsOf}. */
  long[] nextIdsOf(String name, String key, int count);

  /** See {@link Sequence#nextStringOf}. */
  String nextStringOf(String name, String key);

  /** See {@link Sequence#decode}. */
  Decoded decode(String name, String id);

  /**
   * The handle of a ledger. Getting it sends no request.
   *
   * @throws UnsupportedOperationException in an implementation of your own that has no ledgers
   */
  default Ledger ledger(String name) {
    throw new UnsupportedOperationException(
        getClass().getName()
            + " has no ledgers; give it a ledger() that asks a FahaoClient or InMemoryIds");
  }
}
