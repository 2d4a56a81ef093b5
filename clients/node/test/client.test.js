// Run these with scripts/with-node, which starts the server.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";
import { promisify } from "node:util";

import { Client } from "fahao";
import { InMemoryClient } from "fahao/testing";

const servers = process.env.FAHAO_SERVERS;

/** A server that answers its first `answers` requests with ten IDs, and then falls silent. */
async function fallingSilent(t, answers) {
  const server = createServer((_, response) => {
    if (answers-- > 0) response.end('{"ranges":[{"first":"1","last":"10","stride":1}]}');
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return { server, url: `http://127.0.0.1:${server.address().port}` };
}

/** What a program prints that never closes its client. It fails if the program does not end by itself. */
async function output(url, statements) {
  const program = `import { Client } from "fahao";
    const client = new Client({ servers: "${url}", step: 10, timeoutMs: 3_600_000 }); ${statements}`;
  const { stdout } = await promisify(execFile)("node", ["--input-type=module", "-e", program], { timeout: 60_000 });
  return stdout.trim();
}

test("concurrent calls never share an ID", async () => {
  const client = new Client({ servers, step: 10, runwayMs: 5 });
  const calls = Array.from({ length: 2000 }, (_, i) => (i % 2 ? client.nextId("orders") : client.nextIds("orders", 3)));
  const ids = (await Promise.all(calls)).flat();
  assert.equal(new Set(ids).size, 4000);
  assert.ok(ids.every((id) => typeof id === "bigint" && id > 2n ** 53n));
});

test("a call keeps the process alive, and a renewal of snowflakes does not", async () => {
  assert.match(await output(servers, 'client.nextString("snowflake").then(console.log)'), /^\d{17,}$/);
});

test("a refill that hangs does not keep the process alive", async (t) => {
  const { url } = await fallingSilent(t, 1);
  const statements = `console.log(String(await client.nextIds("orders", 5)));
    await new Promise((resolve) => setTimeout(resolve, 100));`;
  assert.equal(await output(url, statements), "1,2,3,4,5");
});

test("closing ends the calls that wait", async (t) => {
  const { server, url } = await fallingSilent(t, 0);
  const client = new Client({ servers: url, timeoutMs: 3_600_000 });
  const calls = [client.nextId("orders"), client.nextId("tickets", { key: "acme" })];
  await once(server, "request");
  client.close();
  await Promise.all(calls.map((call) => assert.rejects(call, { code: "unavailable", retryable: false })));
});

test("a count out of range is named", async () => {
  for (const count of [0, 1.5, 100_001]) {
    await assert.rejects(new Client({ servers }).nextIds("orders", count), {
      code: "bad_request",
      detail: /from 1 to/,
    });
  }
});

test("a Date is a day only at midnight, in any zone", async (t) => {
  const zone = process.env.TZ;
  t.after(() => (zone === undefined ? delete process.env.TZ : (process.env.TZ = zone)));
  for (process.env.TZ of ["Asia/Shanghai", "America/New_York"]) {
    const assign = (date) => new InMemoryClient().assign("invoices", "a", { date });
    for (const date of ["2020-12-31", new Date("2020-12-31"), new Date(2020, 11, 31)]) {
      assert.equal((await assign(date)).date, "2020-12-31");
    }
    for (const date of ["2020-02-30", "31.12.2020", new Date(2020, 11, 31, 23, 30), new Date(NaN)]) {
      await assert.rejects(assign(date), { code: "bad_request" });
    }
  }
});

test("a bad setting is named", () => {
  for (const [options, cause] of [
    [{ servers: [] }, /no server is given/],
    [{ servers: undefined }, /no server is given/],
    [{ servers: "localhost:8080" }, /looks like http:/],
    [{ servers: "http://user:secret@localhost" }, /with no user/],
    [{ token: "a\r\nX-Other: b" }, /the token/],
    [{ step: 0 }, /step is 0/],
    [{ timeoutMs: NaN }, /timeoutMs is NaN/],
  ]) {
    assert.throws(() => new Client({ servers, ...options }), cause);
  }
});
