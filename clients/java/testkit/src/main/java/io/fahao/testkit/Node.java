package io.fahao.testkit;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.ProcessBuilder.Redirect;
import java.net.HttpURLConnection;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.concurrent.ThreadLocalRandom;

/** One fahao process, which keeps its address and its data directory across restarts. */
public final class Node {
  static final String ADMIN_TOKEN = "0123456789abcdef0123";

  private static final int PORT_ATTEMPTS = 100;

  private final String address = "127.0.0.1:" + freePort();
  private final ProcessBuilder command;
  private final Path log;
  private volatile Process process;

  Node(Path directory, String name) {
    log = directory.resolve(name + ".log");
    command =
        new ProcessBuilder(
                binary(),
                "serve",
                "--data-dir",
                directory.resolve(name).toString(),
                "--http",
                address,
                "--store",
                "sqlite:" + directory.resolve("ids.db"))
            .redirectErrorStream(true)
            .redirectOutput(Redirect.appendTo(log.toFile()));
    // The developer's own settings could point the process at a real store.
    command.environment().keySet().removeIf(key -> key.startsWith("FAHAO_"));
    command.environment().put("FAHAO_ADMIN_TOKEN", ADMIN_TOKEN);
    Runtime.getRuntime().addShutdownHook(new Thread(this::kill));
  }

  public String url() {
    return "http://" + address;
  }

  /** Starts the process unless it is running, and waits until it is ready. */
  public void start() {
    try {
      if (!isAlive()) {
        process = command.start();
      }
      Await.until(url() + " is ready", () -> !isAlive() || isReady());
      if (!isAlive()) {
        throw new AssertionError("fahao exited:\n" + new String(Files.readAllBytes(log), UTF_8));
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Ends the process as a crash would, with no chance to tidy up. */
  public void kill() {
    if (isAlive()) {
      process.destroyForcibly();
      Await.until(url() + " has exited", () -> !isAlive());
    }
  }

  private boolean isAlive() {
    return process != null && process.isAlive();
  }

  private boolean isReady() {
    try {
      HttpURLConnection connection =
          (HttpURLConnection) URI.create(url() + "/readyz").toURL().openConnection();
      connection.setReadTimeout(10_000);
      int status = connection.getResponseCode();
      connection.disconnect();
      return status == 200;
    } catch (IOException e) {
      return false;
    }
  }

  private static String binary() {
    String fallback = System.getenv().getOrDefault("FAHAO_BINARY", "../../target/debug/fahao");
    Path path =
        Paths.get(System.getProperty("fahao.binary", fallback)).toAbsolutePath().normalize();
    if (!Files.isExecutable(path)) {
      throw new AssertionError(
          "no fahao binary at "
              + path
              + "; run cargo build, or name one with -Dfahao.binary or FAHAO_BINARY");
    }
    return path.toString();
  }

  /**
   * Below the ephemeral range, so that no other socket is given the port while the node is down.
   */
  private static int freePort() {
    IOException failure = null;
    for (int attempt = 0; attempt < PORT_ATTEMPTS; attempt++) {
      int port = ThreadLocalRandom.current().nextInt(20_000, 32_000);
      try (ServerSocket socket = new ServerSocket(port, 1, InetAddress.getByName("127.0.0.1"))) {
        return socket.getLocalPort();
      } catch (IOException e) {
        failure = e;
      }
    }
    throw new UncheckedIOException("no free port in " + PORT_ATTEMPTS + " attempts", failure);
  }
}
