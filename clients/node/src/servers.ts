// HTTP to several servers, with failover. No socket or timer here keeps the process alive.

import { once } from "node:events";
import * as http from "node:http";
import * as https from "node:https";

import type { ClientOptions } from "./client.js";
import { closed, FahaoError, messageOf, Outage } from "./errors.js";
import { Reply } from "./reply.js";

/** Above the largest reply: 100,000 IDs of the longest format. */
const MAX_REPLY_BYTES = 64 << 20;
/** The longest that a server waits for its store. */
const MAX_WAIT_MS = 5000;

/** A parameter that is undefined is left out. */
export type Query = Record<string, string | number | bigint | boolean | undefined>;

export interface Request {
  method: "GET" | "PUT" | "POST";
  path: string;
  query: Query;
  body?: string;
}

interface Server {
  url: URL;
  agent: http.Agent;
  isDown: boolean;
}

/** Sends each request to the server that last answered, and to the others in turn if it fails. */
export class Servers {
  readonly warn: (message: string) => void;
  readonly #servers: Server[];
  readonly #headers: http.OutgoingHttpHeaders = { accept: "application/json" };
  readonly timeoutMs: number;
  #preferred: number;
  #isClosed = false;

  constructor({ servers, token, tls, onWarning }: ClientOptions, timeoutMs: number) {
    const urls = typeof servers === "string" ? servers.split(",") : servers;
    if (!urls?.length) throw new TypeError("no server is given; name at least one, such as http://127.0.0.1:8080");
    this.#servers = urls.map((url) => server(url.trim(), tls));
    if (token !== undefined) {
      if (!/^[!-~]+$/.test(token.trim()))
        throw new TypeError("the token is empty, or holds a space or a character that is not ASCII");
      this.#headers.authorization = `Bearer ${token.trim()}`;
    }
    this.timeoutMs = timeoutMs;
    this.#preferred = Math.floor(Math.random() * urls.length);
    this.warn = onWarning ?? ((message) => process.emitWarning(message, "FahaoWarning"));
  }

  /** Asks for IDs. Asking again is safe: those in a lost reply are a gap. */
  post<T>(path: string, query: Query, read: (reply: Reply) => T): Promise<T> {
    return this.send({ method: "POST", path, query }, read);
  }

  async send<T>(asked: Request, read: (reply: Reply) => T): Promise<T> {
    if (this.#isClosed) throw closed();
    // The server names its store as the cause just before this client would give it up.
    const waitMs = Math.min(Math.floor((this.timeoutMs * 7) / 8), MAX_WAIT_MS);
    const reasons = [];
    let [code, fits] = ["unavailable", 0];
    for (const server of [...this.#servers.slice(this.#preferred), ...this.#servers.slice(0, this.#preferred)]) {
      try {
        const answer = read(await this.#exchange(server, { ...asked, query: { ...asked.query, wait_ms: waitMs } }));
        this.#prefer(server);
        return answer;
      } catch (error) {
        if (this.#isClosed) throw closed();
        if (error instanceof FahaoError && !error.retryable) {
          this.#prefer(server);
          throw error;
        }
        reasons.push(`${server.url.href}: ${messageOf(error)}`);
        const wasDown = server.isDown;
        server.isDown = !(error instanceof FahaoError);
        if (error instanceof Outage) [code, fits] = [error.code, Math.max(fits, error.fits)];
        // No caller sees a failure that another server makes up for.
        if (server.isDown && !wasDown) this.warn(`the fahao server ${server.url.href} is down: ${messageOf(error)}`);
      }
    }
    throw new Outage(code, `no server gave IDs (${reasons.join("; ")})`, fits);
  }

  closeIdle(): void {
    for (const { agent } of this.#servers) {
      for (const socket of Object.values(agent.freeSockets).flat()) socket?.destroy();
    }
  }

  close(): void {
    this.#isClosed = true;
    for (const { agent } of this.#servers) agent.destroy();
  }

  #prefer(server: Server): void {
    server.isDown = false;
    this.#preferred = this.#servers.indexOf(server);
  }

  async #exchange(server: Server, asked: Request): Promise<Reply> {
    const { url, agent } = server;
    const signal = AbortSignal.timeout(this.timeoutMs);
    const path = `${url.pathname.replace(/\/+$/, "")}${asked.path}?${encoded(asked.query)}`;
    const request = (url.protocol === "https:" ? https : http).request(url, {
      method: asked.method,
      path,
      agent,
      signal,
      headers: { ...this.#headers, "content-length": Buffer.byteLength(asked.body ?? "") },
    });
    request.on("socket", (socket) => socket.unref());
    // An error after the head also ends the body, where it is handled.
    request.on("error", () => undefined);
    try {
      const [response] = (await once(request.end(asked.body), "response")) as [http.IncomingMessage];
      return new Reply(response.statusCode ?? 0, response.headers["fahao-store"], await body(response));
    } catch (error) {
      if (signal.aborted) throw new Error(`no answer within ${this.timeoutMs} ms`, { cause: error });
      const wasClosedWhileIdle = request.reusedSocket && (error as NodeJS.ErrnoException).code === "ECONNRESET";
      if (wasClosedWhileIdle && !this.#isClosed) return this.#exchange(server, asked);
      throw error;
    }
  }
}

function encoded(query: Query): string {
  return Object.entries(query)
    .flatMap(([name, value]) => (value === undefined ? [] : `${name}=${encodeURIComponent(String(value))}`))
    .join("&");
}

function server(written: string, tls: ClientOptions["tls"]): Server {
  if (!/^https?:\/\/[^?#@\s]+$/.test(written) || !URL.canParse(written)) {
    throw new TypeError("a server's URL looks like http://host:8080 or https://host, with no user or query");
  }
  const url = new URL(written);
  const agent =
    url.protocol === "https:" ? new https.Agent({ ...tls, keepAlive: true }) : new http.Agent({ keepAlive: true });
  return { url, agent, isDown: false };
}

async function body(response: AsyncIterable<Buffer>): Promise<string> {
  const pieces = [];
  let size = 0;
  for await (const piece of response) {
    pieces.push(piece);
    size += piece.length;
    if (size > MAX_REPLY_BYTES) throw new Error(`the reply has no end after ${size} bytes`);
  }
  return Buffer.concat(pieces).toString();
}
