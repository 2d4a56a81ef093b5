// A real node on loopback, with a data directory of its own.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

export const ADMIN_TOKEN = "admin-token-of-the-console-tests";

const BINARY = process.env.FAHAO_BINARY ?? fileURLToPath(new URL("../../../target/debug/fahao", import.meta.url));
const LOAD_PAUSE_MS = 100;

export class Server {
  directory = mkdtempSync(join(tmpdir(), "fahao-console-"));
  url = "";
  /** @type {import("node:child_process").ChildProcess | undefined} */
  #process;
  #closed = false;

  /**
   * Starts it, or starts it again at the same address.
   * @param {string} [config] TOML.
   */
  async start(config = "") {
    const file = join(this.directory, "fahao.toml");
    writeFileSync(file, config);
    const address = this.url ? new URL(this.url).host : "127.0.0.1:0";
    // No other variable is passed on: a developer's FAHAO_STORE must not lead the tests to a real store.
    const child = spawn(BINARY, ["serve", "--config", file, "--data-dir", this.directory, "--http", address], {
      env: { PATH: process.env.PATH, FAHAO_ADMIN_TOKEN: ADMIN_TOKEN, FAHAO_STORE_TIMEOUT: "12s" },
    });
    this.#process = child;
    this.url = await new Promise((resolve, reject) => {
      let output = "";
      for (const stream of [child.stdout, child.stderr]) {
        stream.on("data", (chunk) => {
          output += chunk;
          const url = /listening on (http:\S+)\s/.exec(output)?.[1];
          if (url) resolve(url);
        });
      }
      child.on("error", (cause) => reject(new Error("run `cargo build -p fahao-server`, or set FAHAO_BINARY", { cause })));
      child.on("close", () => reject(new Error(`the node ended:\n${output}`)));
    });
  }

  /** @param {NodeJS.Signals} signal */
  async stop(signal) {
    const child = this.#process;
    if (child?.pid && child.exitCode === null && child.signalCode === null) {
      child.kill(signal);
      await once(child, "exit");
    }
  }

  async close() {
    this.#closed = true;
    await this.stop("SIGKILL");
    rmSync(this.directory, { recursive: true, force: true });
  }

  /**
   * @param {string} method
   * @param {string} path
   * @param {object} [body]
   */
  request(method, path, body, token = ADMIN_TOKEN) {
    const headers = { Authorization: `Bearer ${token}`, Accept: "application/json" };
    return fetch(this.url + path, { method, headers, body: JSON.stringify(body) });
  }

  /**
   * A request that must succeed.
   * @param {string} method
   * @param {string} path
   * @param {object} [body]
   */
  async call(method, path, body) {
    const response = await this.request(method, path, body);
    if (!response.ok) throw new Error(`${method} ${path}: ${await response.text()}`);
    return response.json();
  }

  /** @type {(name: string, definition?: object) => Promise<unknown>} */
  create = (name, definition = {}) => this.call("PUT", `/v1/sequences/${encodeURIComponent(name)}`, definition);

  /** @type {(name: string) => Promise<any>} */
  show = (name) => this.call("GET", `/v1/sequences/${encodeURIComponent(name)}`);

  /**
   * The last of `count` IDs.
   * @type {(name: string, count?: number) => Promise<string>}
   */
  draw = async (name, count = 1) => (await this.call("GET", `/v1/ids/${encodeURIComponent(name)}?count=${count}`)).ids.at(-1);

  /**
   * Draws from each sequence in turn, one request at a time, until the server is closed.
   * @param {string[]} names
   */
  async load(names) {
    while (!this.#closed) {
      // A refusal shows in the page, which is what the tests look at.
      for (const name of names) await this.draw(name, 50).catch(() => undefined);
      await sleep(LOAD_PAUSE_MS);
    }
  }
}
