package io.fahao;

import com.grack.nanojson.JsonParser;
import com.grack.nanojson.JsonParserException;
import java.time.LocalDate;
import java.time.OffsetDateTime;
import java.time.format.DateTimeParseException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.TimeUnit;

/**
 * One server's answer. Reading it gives checked IDs, the server's refusal as a {@link
 * FahaoException}, or a {@link BadReplyException}.
 */
final class Reply {
  /** Keeps a tiny {@code fresh_ms} from turning an idle client into a busy loop. */
  private static final long MIN_SNOWFLAKE_FRESH_NANOS = TimeUnit.MILLISECONDS.toNanos(50);

  /** Keeps sums of nanoseconds from overflowing. */
  private static final long MAX_FRESH_MS = TimeUnit.DAYS.toMillis(3650);

  private final int status;
  private final String storeHeader;
  private final Map<?, ?> body;
  private final long receivedAtNanos;

  /** The header may be null. */
  Reply(int status, String storeHeader, String json, long receivedAtNanos)
      throws BadReplyException {
    this.status = status;
    this.storeHeader = storeHeader;
    this.receivedAtNanos = receivedAtNanos;
    try {
      body = JsonParser.object().from(json);
    } catch (JsonParserException | StackOverflowError e) {
      // The parser recurses, and has no limit on nesting.
      throw new BadReplyException("HTTP " + status + ", and the body is no JSON object: " + e);
    }
  }

  /** Up to {@code count} IDs as ranges, or no IDs and the way to ask for them. */
  Lease lease(int count) throws BadReplyException {
    boolean goesStale = body.get("fresh_ms") != null;
    long freshNanos =
        goesStale
            ? TimeUnit.MILLISECONDS.toNanos(Math.min(MAX_FRESH_MS, number(body, "fresh_ms")))
            : 0;
    if (status == 400 && "direct".equals(body.get("delivery"))) {
      return new Lease(Delivery.DIRECT, 0, Collections.emptyList());
    }
    if (status == 400 && "batch".equals(body.get("delivery"))) {
      Delivery delivery = goesStale ? Delivery.DATED_BATCH : Delivery.BATCH;
      return new Lease(delivery, freshNanos, Collections.emptyList());
    }
    requireSuccess();
    freshNanos = Math.max(freshNanos, MIN_SNOWFLAKE_FRESH_NANOS);
    List<Run> runs = ranges(count, receivedAtNanos + freshNanos);
    return new Lease(goesStale ? Delivery.SNOWFLAKE : Delivery.RANGES, freshNanos, runs);
  }

  /**
   * With a refused lease: if above 0, the IDs of shard 0 may be held, and any shard put in them.
   */
  int shardBits() throws BadReplyException {
    long bits = status == 400 && body.get("shard_bits") != null ? number(body, "shard_bits") : 0;
    if (bits >= Integer.SIZE) {
      throw new BadReplyException("'shard_bits' is " + bits);
    }
    return (int) bits;
  }

  Decoded decoded() throws BadReplyException {
    requireSuccess();
    as(String.class, body.get("id"), "'id'");
    return new Decoded(body);
  }

  Entry entry(String ref) throws BadReplyException {
    requireSuccess();
    if (!ref.equals(body.get("ref"))) {
      throw new BadReplyException("the reply is no entry of the reference '" + ref + "'");
    }
    try {
      return new Entry(
          ref,
          as(String.class, body.get("id"), "'id'"),
          number(body, "number"),
          "void".equals(as(String.class, body.get("state"), "'state'")),
          OffsetDateTime.parse(as(String.class, body.get("time"), "'time'")).toInstant(),
          body.get("date") == null ? null : LocalDate.parse(body.get("date").toString()),
          Objects.toString(body.get("period"), null),
          Objects.toString(body.get("reason"), null));
    } catch (DateTimeParseException e) {
      throw new BadReplyException("'" + e.getParsedString() + "' is no time or date");
    }
  }

  /** Exactly {@code count} distinct IDs. */
  Run ids(int count, long freshNanos) throws BadReplyException {
    requireSuccess();
    Set<String> ids = new LinkedHashSet<>();
    for (Object element : as(List.class, body.get("ids"), "'ids'")) {
      String id = as(String.class, element, "an ID");
      if (id.isEmpty() || !ids.add(id)) {
        throw new BadReplyException("ID '" + id + "' is empty or repeated");
      }
    }
    if (ids.size() != count) {
      throw new BadReplyException(ids.size() + " IDs came where " + count + " were asked for");
    }
    return Run.ofTexts(ids.toArray(new String[0]), receivedAtNanos + freshNanos);
  }

  /** The identity of the store behind these IDs; empty for UUIDs. */
  String store() throws BadReplyException {
    Object member = body.get("store");
    return member == null ? Objects.toString(storeHeader, "") : as(String.class, member, "'store'");
  }

  private List<Run> ranges(int count, long staleAtNanos) throws BadReplyException {
    List<Run> runs = new ArrayList<>();
    int room = count;
    for (Object element : as(List.class, body.get("ranges"), "'ranges'")) {
      Map<?, ?> range = as(Map.class, element, "a range");
      long first = number(range, "first");
      long last = number(range, "last");
      long stride = number(range, "stride");
      if (stride == 0 || last < first || (last - first) % stride != 0) {
        throw new BadReplyException(
            "steps of " + stride + " do not lead from " + first + " to " + last);
      }
      // Counting steps, not IDs, avoids an overflow on the range 0..2^63-1.
      long steps = (last - first) / stride;
      if (steps >= room) {
        throw new BadReplyException("the ranges hold more than the " + count + " IDs asked for");
      }
      int size = (int) steps + 1;
      runs.add(Run.ofNumbers(first, stride, size, staleAtNanos));
      room -= size;
    }
    if (runs.isEmpty()) {
      throw new BadReplyException("the lease has no ranges");
    }
    return runs;
  }

  private void requireSuccess() throws BadReplyException {
    if (status == 200 || status == 201) {
      return;
    }
    if (status < 400 || !(body.get("code") instanceof String)) {
      throw new BadReplyException("HTTP " + status + " is not one of fahao's answers");
    }
    String code = (String) body.get("code");
    String detail = body.get("detail") != null ? body.get("detail").toString() : "HTTP " + status;
    throw status >= 500
        ? FahaoException.retryable(code, detail, null)
            .withFits(body.get("fits") == null ? 0 : number(body, "fits"))
        : FahaoException.refused(code, detail);
  }

  private static long number(Map<?, ?> object, String member) throws BadReplyException {
    String text = String.valueOf(object.get(member));
    long value = Digits.parse(text);
    if (value == Digits.INVALID) {
      throw new BadReplyException("'" + member + "' is " + text + ", not an integer in 0..2^63-1");
    }
    return value;
  }

  private static <T> T as(Class<T> type, Object value, String what) throws BadReplyException {
    if (!type.isInstance(value)) {
      throw new BadReplyException(what + " is missing or of the wrong type");
    }
    return type.cast(value);
  }
}
