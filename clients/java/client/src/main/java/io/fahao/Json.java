package io.fahao;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * A strict JSON reader, so that the client needs no library. It gives maps, lists, strings,
 * booleans and null. A number comes as its text, which loses no digits.
 */
final class Json {
  /** Keeps a reply from overflowing the stack. */
  static final int MAX_DEPTH = 32;

  private static final Pattern NUMBER =
      Pattern.compile("-?(0|[1-9][0-9]*)(\\.[0-9]+)?([eE][+-]?[0-9]+)?");
  private static final Pattern UNICODE_ESCAPE = Pattern.compile("u[0-9a-fA-F]{4}");

  private final String text;
  private int position;

  private Json(String text) {
    this.text = text;
  }

  static Object parse(String text) throws BadReplyException {
    Json json = new Json(text);
    Object value = json.value(0);
    json.skipSpace();
    if (json.position < text.length()) {
      throw json.expected("the end");
    }
    return value;
  }

  private Object value(int depth) throws BadReplyException {
    if (depth > MAX_DEPTH) {
      throw expected("at most " + MAX_DEPTH + " levels");
    }
    if (accept("\"")) {
      return restOfString();
    } else if (accept("{")) {
      return restOfObject(depth);
    } else if (accept("[")) {
      return restOfArray(depth);
    } else if (accept("true")) {
      return true;
    } else if (accept("false")) {
      return false;
    } else if (accept("null")) {
      return null;
    }
    return match(NUMBER, "a value");
  }

  private Map<String, Object> restOfObject(int depth) throws BadReplyException {
    Map<String, Object> members = new HashMap<>();
    if (!accept("}")) {
      do {
        require("\"");
        String name = restOfString();
        if (members.containsKey(name)) {
          throw expected("one member named '" + name + "'");
        }
        require(":");
        members.put(name, value(depth + 1));
      } while (accept(","));
      require("}");
    }
    return members;
  }

  private List<Object> restOfArray(int depth) throws BadReplyException {
    List<Object> elements = new ArrayList<>();
    if (!accept("]")) {
      do {
        elements.add(value(depth + 1));
      } while (accept(","));
      require("]");
    }
    return elements;
  }

  private String restOfString() throws BadReplyException {
    StringBuilder string = new StringBuilder();
    while (position < text.length() && text.charAt(position) >= ' ') {
      char c = text.charAt(position++);
      if (c == '"') {
        return string.toString();
      }
      string.append(c == '\\' ? restOfEscape() : c);
    }
    throw expected("a closing quote");
  }

  private char restOfEscape() throws BadReplyException {
    int simple = position < text.length() ? "\"\\/bfnrt".indexOf(text.charAt(position)) : -1;
    if (simple < 0) {
      return (char) Integer.parseInt(match(UNICODE_ESCAPE, "an escape").substring(1), 16);
    }
    position++;
    return "\"\\/\b\f\n\r\t".charAt(simple);
  }

  private String match(Pattern pattern, String what) throws BadReplyException {
    Matcher matcher = pattern.matcher(text).region(position, text.length());
    if (!matcher.lookingAt()) {
      throw expected(what);
    }
    position = matcher.end();
    return matcher.group();
  }

  private boolean accept(String token) {
    skipSpace();
    boolean found = text.startsWith(token, position);
    if (found) {
      position += token.length();
    }
    return found;
  }

  private void require(String token) throws BadReplyException {
    if (!accept(token)) {
      throw expected("'" + token + "'");
    }
  }

  private void skipSpace() {
    while (position < text.length() && " \t\r\n".indexOf(text.charAt(position)) >= 0) {
      position++;
    }
  }

  private BadReplyException expected(String what) {
    return new BadReplyException(
        "the body is not JSON: expected "
            + what
            + " at character "
            + position
            + " of "
            + text.length());
  }
}
