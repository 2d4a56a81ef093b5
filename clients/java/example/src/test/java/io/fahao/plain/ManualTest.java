package io.fahao.plain;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.ByteArrayOutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import javax.tools.ToolProvider;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** In this module, because it has all that the manual's Java refers to. */
class ManualTest {
  private static final Pattern SNIPPET = Pattern.compile("(?s)```java\n(.*?)```");

  /** What the snippets take for granted. */
  private static final String SETTING =
      """
      import com.baomidou.mybatisplus.annotation.*;
      import io.fahao.*;
      import io.fahao.integrations.*;
      import jakarta.persistence.Entity;
      import jakarta.persistence.Id;
      import org.springframework.boot.test.context.*;
      import org.springframework.context.annotation.Bean;

      class Manual {
        interface IDGen {}
        interface UidGenerator {}
        FahaoClient fahao;
      """;

  @Test
  void everySnippetCompiles(@TempDir Path folder) throws Exception {
    List<String> snippets = new ArrayList<>();
    try (Stream<Path> docs = Files.walk(Path.of("../../docs"))) {
      Stream<Path> pages = Stream.concat(docs, Stream.of(Path.of("README.md")));
      for (Path page : pages.filter(path -> path.toString().endsWith(".md")).toList()) {
        for (Matcher found = SNIPPET.matcher(Files.readString(page)); found.find(); ) {
          snippets.add(found.group(1));
        }
      }
    }
    assertThat(snippets).hasSizeGreaterThan(5);

    StringBuilder source = new StringBuilder(SETTING);
    for (int number = 0; number < snippets.size(); number++) {
      // Declarations begin with an annotation, and the rest are statements.
      String snippet = snippets.get(number);
      String members = snippet.startsWith("@") ? snippet : "void run() {\n" + snippet + "}";
      source.append("class Snippet%d {\n%s}\n".formatted(number, members));
    }
    Path file = Files.writeString(folder.resolve("Manual.java"), source + "}");
    ByteArrayOutputStream errors = new ByteArrayOutputStream();
    int status =
        ToolProvider.getSystemJavaCompiler()
            .run(null, null, errors, "-proc:none", "-encoding", "UTF-8", file.toString());
    assertThat(status).as(errors.toString()).isZero();
  }
}
