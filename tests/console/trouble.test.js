// Nodes that are empty, running out, rewound, cut off from their store, or dead.

import assert from "node:assert/strict";
import { cpSync, mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { card, confirm, enter, giveToken, open, pathOf, press, row, sees, signIn } from "./support/browser.js";
import { newServer } from "./support/server.js";

test("an empty node says what to do, and warns when a sequence nears its end", async (t) => {
  const server = newServer();
  await server.start();
  for (const name of ["default", "snowflake", "uuid"]) await server.call("DELETE", `/v1/sequences/${name}`);
  const page = await open(t, server.url);
  await sees(page, "No sequences yet");
  await page.getByRole("heading", { name: "Ready to issue IDs", exact: true }).waitFor();

  await server.create("<b>seats</b>", { kind: "strict", max: "100" });
  await server.draw("<b>seats</b>", 95);
  await page.getByRole("heading", { name: "with 1 warning" }).waitFor();
  const troubles = page.getByRole("list", { name: "Troubles" });
  await sees(troubles, "Nearing its end");
  await sees(troubles, /5\.0% /);
  await troubles.getByRole("link", { name: "<b>seats</b>" }).waitFor();
});

async function restoredServer() {
  const server = newServer();
  const [live, backup] = [join(server.directory, "live"), join(server.directory, "backup")];
  const config = `store = ${JSON.stringify(`sqlite:${join(live, "ids.db")}`)}`;
  mkdirSync(live);
  await server.start(config);
  await server.create("invoices", { kind: "ledger" });
  await server.stop("SIGTERM");
  cpSync(live, backup, { recursive: true });
  await server.start(config);
  await server.draw("default", 5000);
  await server.stop("SIGTERM");
  rmSync(live, { recursive: true });
  cpSync(backup, live, { recursive: true });
  await server.start(config);
  assert.equal((await server.request("GET", "/v1/ids/default")).status, 503);
  return server;
}

test("a restored store is shown as closed and reopened, and its ledger resumed", async (t) => {
  const server = await restoredServer();
  const page = await open(t, server.url);
  await card(page, "Stores").getByRole("link", { name: "Closed" }).click();
  await sees(page.getByRole("status"), "It waits for you to reopen it");
  await sees(page.getByRole("status"), "as after a restore");
  await signIn(page);
  await enter(page, "Skip by at least", "7000000");
  await confirm(page, "Reopen…", /default skips 7,000,000.*IDs will repeat/, "Reopen");
  await card(page, "Reopen main").waitFor({ state: "detached" });
  await sees(page, "Numbers skipped");
  await sees(page, "invoices stops until it is advanced or resumed");
  assert.ok(BigInt(await server.draw("default")) > 7_000_000n);

  await sees(page.locator(":focus"), "Reopened main.");
  const larger = await server.request("POST", "/v1/stores/main/reopen", { by: "9000000" });
  assert.match(await larger.text(), /open already, and has not skipped by 9000000/);

  await page.goto(`${server.url}/#/?search=nothing`);
  await page.getByRole("list", { name: "Troubles" }).getByRole("listitem").filter({ hasText: "A ledger has stopped" }).getByRole("link", { name: "invoices" }).click();
  await enter(page, "Last ID given out", "41");
  await confirm(page, "Resume…", /goes on after 41/, "Resume");
  await card(page, "Resume").waitFor({ state: "detached" });
  await sees(page.locator(":focus"), "Resumed.");
  assert.equal((await server.call("PUT", "/v1/ledgers/invoices/entries/next")).id, "42");
});

test("every cause and refusal is put in words, and only a store that can be reopened offers that", async (t) => {
  const server = newServer();
  await server.start();
  const { schemas } = (await server.call("GET", "/openapi.json")).components;
  const [causes = [], refusals = []] = [schemas.Cause, schemas.Refusal].map(({ oneOf }) => oneOf.map((/** @type {{ const: string }} */ choice) => choice.const));
  const since = "2030-01-01T00:00:00Z";
  const closed = [
    ...causes.map((/** @type {string} */ cause) => ({ store: "main", waits_for: "nodes", since, cause, missing: [] })),
    ...refusals.map((/** @type {string} */ refusal) => ({ store: refusal, waits_for: "operator", refusal, missing: [] })),
  ];
  const page = await open(t, server.url);
  await page.route("**/v1/recoveries*", (route) => route.fulfill({ json: { closed, recoveries: [] } }));
  await page.goto(`${server.url}/#/recoveries`);
  await card(page, "Reopen closed").waitFor();
  const lines = (await page.getByRole("status").locator("p, small").allTextContents()).map((line) => line.split(" · ").at(-1));
  assert.deepEqual(lines.filter((line) => [...causes, ...refusals].includes(line)), []);
  const offers = await page.getByRole("heading", { name: /^Reopen / }).allTextContents();
  assert.deepEqual(offers, ["Reopen restored", "Reopen long_loss", "Reopen two_primaries", "Reopen closed"]);
});

test("a rewind is told at the top, and reopening clears it", async (t) => {
  const server = await restoredServer();
  const page = await open(t, server.url);
  const troubles = page.getByRole("list", { name: "Troubles" });
  await page.getByRole("heading", { name: "This node is not ready to issue IDs" }).waitFor();
  await sees(troubles, "A store is closed");
  await sees(troubles, "The page Recoveries says why");
  assert.equal(await troubles.getByText("fahao store reopen").count(), 0);
  await page.goto(`${server.url}/#/recoveries`);
  await press(page, "Reopen…");
  await giveToken(page);
  await press(page.getByRole("dialog", { name: "Reopen this store?" }), "Reopen");
  await card(page, "Reopen main").waitFor({ state: "detached" });
  await page.goto(server.url + pathOf("default"));
  await card(page, "Advance").waitFor();
  await troubles.waitFor({ state: "detached" });
  assert.ok(BigInt(await server.draw("default")) > 1_000_000n);
});

test("the headline tells of a private sequence's trouble, and of one that ran out before a restart", async (t) => {
  const server = newServer();
  await server.start();
  await server.create("private", { kind: "strict", max: "100", access: "token" });
  await server.draw("private", 95);
  const page = await open(t, server.url, { refusals: /net::ERR_/ });
  await page.getByRole("heading", { name: "with 1 warning" }).waitFor();
  await sees(page.getByRole("list", { name: "Troubles" }), "1 has a trouble. Sign in to see which.");

  await server.create("spent", { kind: "strict", max: "10" });
  await server.draw("spent", 10);
  await server.stop("SIGTERM");
  await server.start();
  assert.equal((await server.request("GET", "/v1/ids/spent")).status, 409);
  await page.reload();
  await page.getByRole("heading", { name: "1 sequence fails on this node" }).waitFor();
  await row(page, "spent").getByRole("link").click();
  await sees(page.getByRole("list", { name: "Troubles" }), "No IDs are left");
  await sees(card(page, "Counter"), "All granted");
});

test("a daily sequence's page counts within the day, across midnight", async (t) => {
  const server = newServer();
  server.setClock("2031-03-04T15:00:00Z");
  await server.start();
  await server.create("orders", { format: "{date:%Y%m%d}{id:6}", reset: "daily", zone: "Asia/Shanghai", step: 1000, max_step: 1000 });
  await server.draw("orders", 5);
  const page = await open(t, server.url + pathOf("orders"));
  await sees(card(page, "Ranges"), /^1 – 1000$/);
  await card(page, "Counter").getByRole("row", { name: /^main Healthy 1001 of 2031-03-04/ }).waitFor();

  // A restart takes the later time at once, where a running node would doubt it for half a minute.
  await page.goto("about:blank");
  await server.stop("SIGTERM");
  server.setClock("2031-03-04T15:59:55Z");
  await server.start();
  await page.goto(server.url + pathOf("orders"));
  await card(page, "Counter").getByRole("row", { name: /^main Healthy 1 of 2031-03-05/ }).waitFor();
  assert.equal(await server.draw("orders"), "20310305000001");
  await sees(card(page, "Ranges"), "of 2031-03-05");
  await card(page, "Counter").getByRole("row", { name: /^main Healthy 1001 of 2031-03-05/ }).waitFor();
});

test("with the store down, the page says so and still lets an admin in", async (t) => {
  const server = newServer();
  await server.start();
  await server.draw("default");
  await server.draw("snowflake");
  await server.stop("SIGTERM");
  // SQLite cannot open a directory, which is as near to an outage as a file comes.
  const store = join(server.directory, "fahao.db");
  rmSync(store);
  mkdirSync(store);
  await server.start();

  const page = await open(t, server.url, { refusals: /503/ });
  await sees(page.getByRole("list", { name: "Troubles" }), "A store is down");
  await sees(card(page, "Stores"), "Out of use");
  await sees(page, "only sequences that this node has served are listed");
  await sees(row(page, "snowflake"), "of its grant");
  await signIn(page);
});

test("when the node dies its figures are marked as old, until it is back", async (t) => {
  const server = newServer();
  await server.start();
  await server.draw("default");
  void server.load(["default"]);
  const page = await open(t, server.url, { refusals: /net::ERR_/ });
  const flowing = page.getByRole("heading", { name: "IDs are flowing" });
  await flowing.waitFor();

  await server.stop("SIGKILL");
  await sees(page.getByRole("alert"), /This node does not answer\. What you see is from .* UTC/);
  await page.getByRole("heading", { name: "No word from this node" }).waitFor();
  assert.match(await page.title(), /^\(!\)/);
  await sees(row(page, "default"), /held/);

  await server.start();
  await flowing.waitFor();
  assert.equal(await page.getByRole("alert").filter({ hasText: /\S/ }).count(), 0);
});
