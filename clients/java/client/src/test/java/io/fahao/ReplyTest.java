package io.fahao;

import static org.junit.jupiter.api.Assertions.*;

import java.util.Collections;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ReplyTest {
  private static Reply ok(String json) throws BadReplyException {
    return new Reply(200, null, json.replace('\'', '"'), 0);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "",
        "null",
        "{'first':'1','last':'5'}",
        "{'first':'5','last':'1','stride':1}",
        "{'first':'-1','last':'1','stride':1}",
        "{'first':'+1','last':'1','stride':1}",
        "{'first':'','last':'1','stride':1}",
        "{'first':'１','last':'1','stride':1}",
        "{'first':'1','last':'1','stride':0}",
        "{'first':'1','last':'1','stride':-1}",
        "{'first':'1','last':'4','stride':1.5}",
        "{'first':'1','last':'4','stride':2}",
        "{'first':'1','last':'11','stride':1}",
        "{'first':'1','last':'5','stride':1},{'first':'6','last':'11','stride':1}",
        "{'first':'0','last':'9223372036854775807','stride':1}",
        "{'first':'9223372036854775807','last':'9223372036854775808','stride':1}",
        "{'first':'18446744073709551617','last':'18446744073709551617','stride':1}"
      })
  void badRangesAreRejected(String ranges) {
    assertThrows(BadReplyException.class, () -> ok("{'ranges':[" + ranges + "]}").lease(10));
  }

  @ParameterizedTest
  @ValueSource(
      strings = {"null", "'12'", "['1']", "['1','2','3']", "['1','1']", "['1','']", "['1',null]"})
  void badBatchesAreRejected(String ids) {
    assertThrows(BadReplyException.class, () -> ok("{'ids':" + ids + "}").ids(2, 0));
  }

  @Test
  void everyTruncationIsRejected() throws Exception {
    String whole =
        "{'ranges':[{'first':'1','last':'10','stride':1}],'x':'\\u00e9','fresh_ms':1000}";
    assertEquals(10, ok(whole).lease(10).size());
    for (int length = 0; length < whole.length(); length++) {
      String part = whole.substring(0, length);
      assertThrows(BadReplyException.class, () -> ok(part).lease(10), part);
    }
  }

  @ParameterizedTest
  @ValueSource(
      strings = {"[]", "{}{}", "{'a':1,}", "{'a':[1,]}", "{'a':01}", "{'a':'\\x'}", "{'a':'\n'}"})
  void whatIsNotAJsonObjectIsRejected(String body) {
    assertThrows(BadReplyException.class, () -> ok(body));
  }

  @Test
  void endlessNestingIsRejected() {
    assertThrows(
        BadReplyException.class,
        () -> ok("{'a':" + String.join("", Collections.nCopies(1_000_000, "["))));
  }
}
