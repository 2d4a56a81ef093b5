package io.fahao;

import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/**
 * IDs for tests, with no server. Each name, and each key of a name, counts from 1, so <b>two
 * instances repeat each other's IDs</b>. No setting turns this on: only code can make one. It knows
 * no formats or periods: an ID is its number, after the label if there is one.
 */
public final class InMemoryIds implements FahaoIds {
  private final Map<List<String>, AtomicLong> counters = new ConcurrentHashMap<>();
  private final Map<String, Integer> shardBits = new ConcurrentHashMap<>();
  private final Map<String, Ledger> ledgers = new ConcurrentHashMap<>();

  InMemoryIds() {}

  /**
   * New counters.
   *
   * @throws IllegalStateException unless JUnit or TestNG is on the class path, so that a test's
   *     configuration which reaches production stops the start
   */
  public static InMemoryIds forTests() {
    ClassLoader loader = Thread.currentThread().getContextClassLoader();
    Stream<String> runners =
        Stream.of(
            "org/junit/platform/engine/TestEngine.class",
            "org/junit/runner/JUnitCore.class",
            "org/testng/TestNG.class");
    if (loader == null || runners.allMatch(runner -> loader.getResource(runner) == null)) {
      throw new IllegalStateException(
          "InMemoryIds repeats IDs after every start, so it runs only under JUnit or TestNG;"
              + " use a FahaoClient");
    }
    return new InMemoryIds();
  }

  /** Gives the sequence {@code name} so many {@code shard_bits}. */
  public InMemoryIds withShardBits(String name, int bits) {
    shardBits.put(name, bits);
    return this;
  }

  @Override
  public long nextId(String name) {
    return nextIds(name, 1)[0];
  }

  @Override
  public long nextId(String name, long shard) {
    int bits = shardBits.getOrDefault(name, 0);
    if (bits == 0 || shard >>> bits != 0) {
      throw FahaoException.refused(
          FahaoException.BAD_REQUEST,
          "shard " + shard + " does not fit in " + bits + " bits; call withShardBits");
    }
    return take(1, name)[0] << bits | shard;
  }

  @Override
  public long[] nextIds(String name, int count) {
    if (shardBits.getOrDefault(name, 0) > 0) {
      throw FahaoException.refused(
          FahaoException.BAD_REQUEST, "'" + name + "' needs a shard for each ID");
    }
    return take(count, name);
  }

  @Override
  public String nextString(String name) {
    return Long.toString(nextId(name));
  }

  @Override
  public long nextIdOf(String name, String key) {
    return nextIdsOf(name, key, 1)[0];
  }

  @Override
  public long[] nextIdsOf(String name, String key, int count) {
    return take(count, name, InMemoryBook.checked("key", key));
  }

  @Override
  public String nextStringOf(String name, String key) {
    return Long.toString(nextIdOf(name, key));
  }

  /** Gives nothing but the ID itself, since there is no definition to read it by. */
  @Override
  public Decoded decode(String name, String id) {
    return new Decoded(Collections.singletonMap("id", id));
  }

  @Override
  public Ledger ledger(String name) {
    return ledgers.computeIfAbsent(name, absent -> new Ledger(new InMemoryBook()));
  }

  private long[] take(int count, String... nameAndKey) {
    Sequence.checkCount(count);
    AtomicLong counter =
        counters.computeIfAbsent(Arrays.asList(nameAndKey), key -> new AtomicLong());
    long last = counter.addAndGet(count);
    return LongStream.rangeClosed(last - count + 1, last).toArray();
  }
}
