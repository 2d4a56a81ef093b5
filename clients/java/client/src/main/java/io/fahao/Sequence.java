package io.fahao;

import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.function.IntFunction;

/**
 * A thread-safe handle on one sequence, from {@link FahaoClient#sequence}. Sequences that the
 * server does not let clients hold (strict, keyed, name-based UUID) cost one request a call.
 */
public final class Sequence {
  /** Has a server refuse before a number is used up, if the IDs are text. */
  private static final String NUMERIC = "&numeric=true";

  private final Buffer buffer;
  private final Direct direct;
  private final Source source;
  private final Background background;
  private final Usage usage;

  /** Kept here, not in the stock, because each further pointer shows in the cost of an ID. */
  private volatile Window window = Window.EMPTY;

  /** In its place for a sharded sequence, so that a caller who names no shard draws nothing. */
  private volatile Window shardWindow = Window.EMPTY;

  Sequence(Source source, Sizer sizer, Background background, long waitNanos) {
    Usage.Counts counts = new Usage.Counts();
    this.source = source;
    this.background = background;
    buffer = new Buffer(source, new Stock(this::open), sizer, background, waitNanos, counts);
    direct = new Direct(source, background, counts);
    usage = new Usage(buffer, counts);
  }

  /**
   * The next ID as a number. If the sequence's IDs are not all digits the code is {@code
   * bad_request}: use {@link #nextString()}.
   */
  public long nextId() {
    Window current = window;
    long ticket = current.draw();
    return ticket != Window.NONE ? current.id(ticket) : take(1, NUMERIC).get(0).id(0);
  }

  /** The next ID of a sequence with {@code shard_bits}, with {@code shard} in its lowest bits. */
  public long nextId(long shard) {
    Window current = shardWindow;
    long ticket = fits(shard) ? current.draw() : Window.NONE;
    return ticket != Window.NONE ? current.id(ticket) | shard : takeOfShard(shard);
  }

  /** The next number of {@code key}, which has 1 to 512 bytes in UTF-8, in a keyed sequence. */
  public long nextIdOf(String key) {
    return takeOfKey(key, 1, NUMERIC).id(0);
  }

  /** From 1 to 100,000 IDs, not always consecutive. It gives all of them or uses up none. */
  public long[] nextIds(int count) {
    return numbers(count, wanted -> take(wanted, NUMERIC));
  }

  /** The next 1 to 100,000 numbers of {@code key}. It gives all of them or uses up none. */
  public long[] nextIdsOf(String key, int count) {
    return numbers(count, wanted -> Collections.singletonList(takeOfKey(key, wanted, NUMERIC)));
  }

  /** The next ID of any kind as the server prints it, with its format and padding. */
  public String nextString() {
    Window current = window;
    long ticket = current.draw();
    return ticket != Window.NONE ? current.run.text(ticket) : take(1, "").get(0).text(0);
  }

  /** The next ID of {@code key} as the server prints it, with its format and padding. */
  public String nextStringOf(String key) {
    return takeOfKey(key, 1, "").text(0);
  }

  /** The UUID that a name-based sequence gives for {@code text}, the same on every call. */
  public String uuidOf(String text) {
    return direct.fetch(1, "&name=" + Http.encode(text)).text(0);
  }

  /**
   * Checks an ID, as a person may have typed it, and takes it apart. This asks a server, and for a
   * scrambled sequence needs an admin token.
   */
  public Decoded decode(String id) {
    background.checkOpen();
    return source.decode(id);
  }

  /**
   * Waits until IDs are in memory, and uses up none. For a sequence that cannot be held, it checks
   * that the servers know the name and take the token.
   */
  public void prefetch() {
    buffer.take(0);
  }

  /** Its figures, for metrics and health checks. */
  public Usage usage() {
    return usage;
  }

  OptionalLong held() {
    return buffer.held();
  }

  void dropHeld() {
    buffer.dropHeld();
  }

  void close() {
    buffer.close();
  }

  private List<Run> take(int count, String parameters) {
    Optional<List<Run>> held = source.shardBits() == 0 ? buffer.take(count) : Optional.empty();
    // The first answer may have shown that it needs a shard, which the server then tells the
    // caller.
    return held.filter(runs -> source.shardBits() == 0)
        .orElseGet(() -> Collections.singletonList(direct.fetch(count, parameters)));
  }

  private long takeOfShard(long shard) {
    if (source.shardBits() == 0) {
      prefetch();
    }
    Optional<List<Run>> held = fits(shard) ? buffer.take(1) : Optional.empty();
    return held.map(runs -> runs.get(0).id(0) | shard)
        .orElseGet(() -> direct.fetch(1, "&shard=" + shard + NUMERIC).id(0));
  }

  private boolean fits(long shard) {
    int bits = source.shardBits();
    return bits > 0 && shard >>> bits == 0;
  }

  private void open(Window opened) {
    if (source.shardBits() == 0) {
      window = opened;
    } else {
      shardWindow = opened;
    }
  }

  private Run takeOfKey(String key, int count, String parameters) {
    return direct.fetch(count, "&key=" + Http.encode(key) + parameters);
  }

  static void checkCount(int count) {
    if (count < 1 || count > Delivery.MAX_BATCH) {
      throw new IllegalArgumentException(
          "count is " + count + "; ask for 1 to " + Delivery.MAX_BATCH + " IDs a call");
    }
  }

  private static long[] numbers(int count, IntFunction<List<Run>> take) {
    checkCount(count);
    long[] ids = new long[count];
    int filled = 0;
    for (Run run : take.apply(count)) {
      for (int i = 0; i < run.size; i++) {
        ids[filled++] = run.id(i);
      }
    }
    return ids;
  }
}
