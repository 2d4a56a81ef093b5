package io.fahao;

import static org.junit.jupiter.api.Assertions.*;

import io.fahao.testkit.Await;
import io.fahao.testkit.Cluster;
import io.fahao.testkit.Node;
import java.time.Duration;
import java.time.LocalDate;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.LongStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

@Tag("server")
class RealServersTest extends Fixture {
  private static final String SNOWFLAKE_LAYOUT =
      "{'tick':'1ms','epoch':'2020-01-01T00:00:00Z','time_bits':41,'worker_bits':8,"
          + "'sequence_bits':%d}";

  private static Cluster cluster;

  @BeforeAll
  static void startCluster() throws Exception {
    cluster = Cluster.start(3);
  }

  @AfterAll
  static void stopCluster() throws Exception {
    if (cluster != null) {
      cluster.close();
    }
  }

  @BeforeEach
  void reviveNodes() {
    cluster.nodes().forEach(Node::start);
  }

  private FahaoClient client() {
    return client(patient(cluster.urls()));
  }

  @ParameterizedTest
  @ValueSource(strings = {"segment", "snowflake", "strict"})
  void killingEachServerInTurnUnderLoadCausesNoErrorAndNoRepeat(String kind) throws Exception {
    String name = "load-" + kind;
    cluster.define(name, "{'kind':'" + kind + "'}");
    int minLease = 20;
    AtomicBoolean stop = new AtomicBoolean();
    List<AtomicLong> progress = new ArrayList<>();
    List<Future<long[]>> workers = new ArrayList<>();
    for (int i = 0; i < 2; i++) {
      // Tiny leases keep requests in flight, so that a kill cannot hide behind held IDs.
      FahaoClient client =
          client(patient(cluster.urls()).minLease(minLease).runway(Duration.ofMillis(1)));
      AtomicLong issued = new AtomicLong();
      progress.add(issued);
      workers.addAll(
          onThreads(
              2,
              () -> {
                LongStream.Builder ids = LongStream.builder();
                while (!stop.get()) {
                  ids.add(client.nextId(name));
                  Arrays.stream(client.nextIds(name, 9)).forEach(ids);
                  issued.addAndGet(10);
                }
                return ids.build().toArray();
              }));
    }
    Runnable awaitManyRequests =
        () -> {
          for (AtomicLong issued : progress) {
            long goal = issued.get() + 15 * minLease;
            Await.until(
                "the workers get further",
                () -> issued.get() >= goal || workers.stream().anyMatch(Future::isDone));
          }
        };
    try {
      awaitManyRequests.run();
      for (Node node : cluster.nodes()) {
        node.kill();
        awaitManyRequests.run();
        node.start();
      }
    } finally {
      stop.set(true);
    }
    assertDistinct(union(workers));
  }

  @ParameterizedTest
  @ValueSource(strings = {"segment", "snowflake"})
  void heldIdsOutliveAllServersAndTheClientRecoversByItself(String kind) {
    String name = "outage-" + kind;
    cluster.define(name, "{'kind':'" + kind + "'}");
    FahaoClient client = client();
    LongStream.Builder ids = LongStream.builder().add(client.nextId(name));
    cluster.nodes().forEach(Node::kill);
    assertFalse(client.probeServers().containsValue(true));

    for (int i = 0; i < 999; i++) {
      ids.add(client.nextId(name));
    }
    // A snowflake's lease may have been replaced by a full one before the servers died.
    assertFails(
        "unavailable",
        () -> {
          for (int i = 0; i < 2000; i++) {
            ids.add(client.nextId(name));
          }
        });

    cluster.nodes().get(2).start();
    Await.until("the client has refilled", () -> client.held().get(name) > 0);
    Arrays.stream(client.nextIds(name, 3000)).forEach(ids);
    assertDistinct(ids.build().toArray());
  }

  @Test
  void strictIdsRiseAcrossClientsAndAreNeverHeld() {
    cluster.define("strict", "{'kind':'strict'}");
    FahaoClient a = client(patient(cluster.urls()[0]));
    FahaoClient b = client(patient(cluster.urls()[1]));
    for (int id = 1; id < 20; id += 2) {
      assertEquals(id, a.nextId("strict"));
      assertEquals(id + 1, b.nextId("strict"));
    }
    cluster.nodes().get(0).kill();
    assertFails("unavailable", () -> a.nextId("strict"));
    cluster.nodes().get(0).start();
    assertEquals(21, firstIdAfterOutage(a, "strict"));
  }

  @Test
  void snowflakesKeepUpWithTheClockWhileTheClientIsIdle() {
    cluster.define(
        "fresh", "{'kind':'snowflake','layout':" + String.format(SNOWFLAKE_LAYOUT, 14) + "}");
    FahaoClient client = client();
    long firstTick = client.nextId("fresh") >> 22;
    // Only a replaced lease brings the count back up to a full one.
    Await.until("the lease is replaced", () -> client.held().get("fresh") >= 1000);
    assertTrue((client.nextId("fresh") >> 22) - firstTick > 100);
    assertDistinct(client.nextIds("fresh", 100_000));
  }

  @Test
  void aShardFillsTheLowestBits() {
    cluster.define(
        "sharded",
        "{'kind':'snowflake','shard_bits':4,'layout':" + String.format(SNOWFLAKE_LAYOUT, 10) + "}");
    FahaoClient client = client();
    assertFails("bad_request", () -> client.nextId("sharded", 16));
    assertFails("bad_request", () -> client.nextId("sharded"));
    assertEquals(11, client.nextId("sharded", 11) & 15);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {"'kind':'snowflake','layout':'js53'", "'start':'5'", "'scramble':{'bits':40}"})
  void shardedIdsAreIssuedWithNoServer(String keys) {
    String name = "sharded" + keys.hashCode();
    cluster.define(name, "{'shard_bits':4," + keys + "}");
    Sequence sharded = client(patient(cluster.urls()[0]).minLease(100)).sequence(name);
    assertFails("bad_request", sharded::nextId);
    assertFails("bad_request", () -> sharded.nextId(-1));
    assertFails("bad_request", () -> client().nextId("default", 0));
    cluster.nodes().get(0).kill();

    long[] ids = LongStream.range(0, 64).map(turn -> sharded.nextId(turn % 16)).toArray();
    assertDistinct(Arrays.stream(ids).map(id -> id >> 4).toArray());
    Sequence other = client(patient(cluster.urls()[1])).sequence(name);
    assertDistinct(LongStream.concat(Arrays.stream(ids), LongStream.of(other.nextId(0))).toArray());
    for (int turn = 0; turn < ids.length; turn++) {
      assertEquals(turn % 16, ids[turn] & 15);
    }
  }

  @Test
  void anIdIsDecoded() {
    cluster.define(
        "receipts",
        "{'kind':'strict','keyed':true,'format':'{key}/{date:%Y}/{id:3}','reset':'yearly'}");
    FahaoClient client = client();
    Decoded flake = client.decode("snowflake", "1724551110456250426");
    assertEquals("2023-11-14T22:13:20Z", flake.time().get().toString());
    assertEquals(
        Arrays.asList(0L, 1L, 58L),
        Arrays.asList(flake.datacenter().get(), flake.worker().get(), flake.sequence().get()));
    assertFalse(flake.counter().isPresent() || flake.shard().isPresent());

    Decoded receipt = client.decode("receipts", "店 ?/2026/007");
    assertEquals("店 ?", receipt.key().get());
    assertEquals(7, receipt.counter().get());
    assertEquals(LocalDate.of(2026, 1, 1), receipt.date().get());
    assertEquals(7, client.decode("uuid", client.nextString("uuid")).version().get());
    assertFails("bad_request", () -> client.decode("snowflake", "x"));
  }

  @Test
  void aPrefetchUsesUpNothing() {
    for (String keys : Arrays.asList("'kind':'segment'", "'kind':'strict'", "'format':'{id:4}'")) {
      String name = "early" + keys.hashCode();
      cluster.define(name, "{" + keys + "}");
      Sequence sequence = client(patient(cluster.urls()[0]).minLease(20)).sequence(name);
      sequence.prefetch();
      Usage usage = sequence.usage();
      assertEquals(keys.contains("strict") ? 0 : 20, usage.held());
      assertEquals(usage.held() > 0, usage.isStocked());
      assertEquals(1, sequence.nextId());
      assertEquals(
          Arrays.asList(1L, 0L, 0L),
          Arrays.asList(usage.issued(), usage.waits(), usage.failures()));
    }
    assertFails("unknown_sequence", client().sequence("no-such-name")::prefetch);
  }

  @Test
  void whileTheStoreIsDownANewClientGetsWhatTheServerHolds() throws Exception {
    try (Cluster own = Cluster.start(1)) {
      own.define("few", "{'step':40,'max_step':40,'shard_bits':1}");
      assertEquals(2, Long.parseLong(own.post("/v1/ids/few?shard=0")));
      closing(own.lockStore());
      FahaoClient client = client(patient(own.urls()));
      for (long number = 2; number <= 4; number++) {
        assertEquals(number << 1 | 1, client.nextId("few", 1));
      }
    }
  }

  @Test
  void eachKeyIsDenseAcrossClientsAndNothingIsHeld() {
    cluster.define("messages", "{'kind':'strict','keyed':true}");
    Sequence a = client(patient(cluster.urls()[0])).sequence("messages");
    Sequence b = client(patient(cluster.urls()[1])).sequence("messages");
    for (String key : Arrays.asList("chat", "Chat", "a b", "a+b", "a%20b", "a&count=9#", "会话/1")) {
      assertEquals(1, a.nextIdOf(key), key);
      assertArrayEquals(new long[] {2, 3, 4}, b.nextIdsOf(key, 3));
      assertEquals("5", a.nextStringOf(key));
      assertEquals(6, b.nextIdOf(key));
    }
    assertEquals(0, a.held().orElse(0));
  }

  @Test
  void aKeyIsPrintedAndFailsAlone() {
    cluster.define("tickets", "{'kind':'strict','keyed':true,'format':'{key}-{id:2}','max':'2'}");
    FahaoClient client = client();
    Sequence tickets = client.sequence("tickets");
    assertFails("bad_request", tickets::nextString);
    assertFails("bad_request", () -> tickets.nextStringOf(""));
    assertFails("bad_request", () -> client.sequence("default").nextIdOf("north"));
    assertFails("bad_request", () -> tickets.nextIdsOf("north", 1));
    assertThrows(IllegalArgumentException.class, () -> tickets.nextIdsOf("north", -1));
    assertEquals("north-01", tickets.nextStringOf("north"));
    assertEquals("north-02", tickets.nextStringOf("north"));
    assertFails("exhausted", () -> tickets.nextStringOf("north"));
    assertEquals("south-01", tickets.nextStringOf("south"));
  }

  @Test
  void formattedIdsCarryACurrentDate() {
    cluster.define(
        "invoices",
        "{'kind':'segment','format':'INV{date:%Y%m%d}{id:6}','reset':'daily','zone':'UTC'}");
    Sequence invoices = client().sequence("invoices");
    Set<String> ids = new HashSet<>();
    for (int i = 0; i < 500; i++) {
      LocalDate before = LocalDate.now(ZoneOffset.UTC);
      String id = invoices.nextString();
      assertTrue(id.matches("INV\\d{14}") && ids.add(id), id);
      LocalDate printed = LocalDate.parse(id.substring(3, 11), DateTimeFormatter.BASIC_ISO_DATE);
      // The run may cross midnight.
      assertFalse(printed.isBefore(before.minusDays(1)) || printed.isAfter(before.plusDays(1)), id);
    }
  }

  @Test
  void aScrambledSequenceIsUsedToItsLastId() {
    cluster.define("codes", "{'kind':'segment','start':'990000','scramble':{'digits':6}}");
    FahaoClient client = client(patient(cluster.urls()[0]).minLease(3000));
    Set<String> codes = new HashSet<>();
    for (int i = 0; i < 10_000; i++) {
      String code = client.nextString("codes");
      assertTrue(code.length() == 6 && codes.add(code), code);
    }
    assertFails("exhausted", () -> client.nextString("codes"));
  }

  @Test
  void aLeasedSequenceIsUsedToItsLastId() {
    cluster.define("short", "{'kind':'segment','max':'1500'}");
    FahaoClient client = client(patient(cluster.urls()[0]));
    for (int id = 1; id <= 1500; id++) {
      assertEquals(id, client.nextId("short"));
    }
    assertFails("exhausted", () -> client.nextId("short"));
  }

  @Test
  void uuidsComeInBatchesOrByName() {
    cluster.define("named", "{'kind':'uuid','version':5,'namespace':'dns'}");
    FahaoClient client = client();
    assertEquals(7, UUID.fromString(client.nextString("uuid")).version());
    assertEquals(
        "2ed6657d-e927-568b-95e1-2665a8aea6a2", client.sequence("named").uuidOf("www.example.com"));
  }

  @Test
  void aTokenOpensOnlyItsOwnSequences() {
    cluster.define("orders", "{'kind':'segment','access':'token'}");
    cluster.define("payments", "{'kind':'segment','access':'token'}");
    FahaoClient client = client(patient(cluster.urls()[0]).token(cluster.token("orders")));
    assertEquals(1, client.nextId("orders"));
    assertFails("forbidden", () -> client.nextId("payments"));
    assertFails("unauthorized", () -> client().nextId("orders"));
    assertFails("unknown_sequence", () -> client().nextId("no-such-name"));
  }
}
