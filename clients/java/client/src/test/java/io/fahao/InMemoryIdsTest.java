package io.fahao;

import static org.junit.jupiter.api.Assertions.*;

import java.net.URL;
import java.net.URLClassLoader;
import org.junit.jupiter.api.Test;

class InMemoryIdsTest extends Fixture {
  @Test
  void eachNameAndKeyCountsFromOne() {
    FahaoIds ids = InMemoryIds.forTests().withShardBits("sharded", 4);
    assertEquals(1, ids.nextId("a"));
    assertArrayEquals(new long[] {2, 3}, ids.nextIds("a", 2));
    assertEquals("1", ids.nextString("b"));
    assertEquals(1, ids.nextIdOf("a", "k"));
    assertEquals("2", ids.nextStringOf("a", "k"));
    assertEquals(0x13, ids.nextId("sharded", 3));
    assertEquals("7", ids.decode("a", "7").id());
    assertFails("bad_request", () -> ids.nextId("sharded", 16));
    assertFails("bad_request", () -> ids.nextId("a", 0));
    assertThrows(IllegalArgumentException.class, () -> ids.nextIds("a", -1));
  }

  @Test
  void anImplementationFromBeforeLedgersStillCompiles() {
    FahaoIds own =
        new FahaoIds() {
          @Override
          public long nextId(String name) {
            return 7;
          }

          @Override
          public long nextId(String name, long shard) {
            return 7;
          }

          @Override
          public long[] nextIds(String name, int count) {
            return null;
          }

          @Override
          public String nextString(String name) {
            return null;
          }

          @Override
          public long nextIdOf(String name, String key) {
            return 7;
          }

          @Override
          public long[] nextIdsOf(String name, String key, int count) {
            return null;
          }

          @Override
          public String nextStringOf(String name, String key) {
            return null;
          }

          @Override
          public Decoded decode(String name, String id) {
            return null;
          }
        };
    assertThrows(UnsupportedOperationException.class, () -> own.ledger("invoices"));
  }

  @Test
  void itRefusesToRunOutsideATest() throws Exception {
    Thread thread = Thread.currentThread();
    ClassLoader ofTests = thread.getContextClassLoader();
    thread.setContextClassLoader(closing(new URLClassLoader(new URL[0], null)));
    try {
      assertThrows(IllegalStateException.class, InMemoryIds::forTests);
    } finally {
      thread.setContextClassLoader(ofTests);
    }
  }
}
