// Two nodes on PostgreSQL, of which the other one is in trouble, and forms that race with another operator.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { card, confirm, enter, open, pathOf, press, sees, signIn } from "./support/browser.js";
import { startPostgres } from "./support/postgres.js";
import { newServer } from "./support/server.js";

const store = await startPostgres();
after(store.close);
const [server, other] = [newServer(), newServer()];
before(async () => {
  await server.start(`name = "one"\nstore = "${store.url}"\nworker = 1`);
  await other.start(`name = "two"\nstore = "${store.url}"`);
});

test("another node's failure shows in the headline, the header and the title of every page, until it is over", async (t) => {
  await server.create("pinned", { kind: "snowflake", workers: "pinned" });
  await server.draw("pinned");
  const page = await open(t, server.url);
  await sees(card(page, "Nodes"), "Rates leave out private sequences");
  await page.getByRole("banner").getByText("one", { exact: true }).waitFor();
  assert.equal((await other.request("GET", "/v1/ids/pinned")).status, 503);
  await page.getByRole("heading", { name: "1 node is failing" }).waitFor();
  await card(page, "Nodes").getByRole("row", { name: /^two .* Failing The node's settings do not fit/ }).waitFor();
  await page.goto(`${server.url}/#/decode`);
  await page.getByRole("banner").locator(".state.bad").waitFor();
  assert.match(await page.title(), /^\(!\)/);

  const own = await open(t, other.url);
  await own.getByRole("heading", { name: "1 sequence fails on this node" }).waitFor();
  await sees(own.getByRole("list", { name: "Troubles" }), "takes only pinned numbers");
  await other.call("DELETE", "/v1/sequences/pinned");
  await page.getByRole("banner").locator(".state.good").waitFor();
});

test("the Edit form follows another operator, and changes nothing that it has not shown", async (t) => {
  await server.create("orders", { kind: "strict", access: "token", format: "{id:3}", max: "999" });
  const page = await open(t, server.url + pathOf("orders"), { refusals: /409/ });
  await signIn(page);
  await other.call("PATCH", "/v1/sequences/orders", { access: "open" });
  await page.getByLabel("Who may draw").locator("option:checked", { hasText: "Anyone" }).waitFor({ state: "attached" });
  await page.getByLabel("Who may draw").selectOption("token");
  await press(page, "Save…");
  await other.call("PATCH", "/v1/sequences/orders", { description: "theirs" });
  await press(page.getByRole("dialog"), "Change");
  await sees(card(page, "Edit"), "else has changed");
  await sees(page, "theirs");
  await confirm(page, "Save…", /will be refused/, "Change");
  await sees(page, "Changed.");
  assert.equal((await other.show("orders")).access, "token");

  await enter(page, "Last number", "5000");
  await confirm(page, "Save…", /never be lowered/, "Change");
  await sees(card(page, "Edit"), "no more IDs than before");
  await confirm(page, "Retire…", /refuses orders/, "Retire");
  await card(page, "Revive").waitFor();
  await sees(page.locator(":focus"), "Retired. Within seconds");
});

test("an answer follows a change, and never stands beside newer input", async (t) => {
  await server.create("tickets", { kind: "strict", keyed: true });
  await server.call("GET", "/v1/ids/tickets?key=a");
  const page = await open(t, server.url + pathOf("tickets"), { refusals: /404/ });
  await signIn(page);
  const lookUp = card(page, "Look up a key");
  await enter(lookUp, "Key", "a");
  await press(page, "Look up");
  await sees(lookUp, /^1$/);
  for (const [key, consequence] of /** @type {const} */ ([["a", /alone/], ["typo", /no such key/]])) {
    await enter(page, "Key to advance", key);
    await enter(page, "Number", "70");
    await confirm(page, "Advance…", consequence, "Advance");
    await sees(page, "Advanced.");
  }
  await sees(page, "The key is new.");
  await sees(lookUp, /^71$/);

  await page.route("**/keys/a?*", async (route) => {
    await enter(lookUp, "Key", "b");
    await route.continue();
  });
  await Promise.all([page.waitForResponse("**/keys/a?*"), press(page, "Look up")]);
  await sleep(300);
  assert.equal(await lookUp.getByText("Last number").count(), 0);
});

test("a new token's secret stays while the next is typed", async (t) => {
  const page = await open(t, `${server.url}/#/tokens`);
  await signIn(page);
  await enter(page, "Name", "first");
  await enter(page, "Sequences", "*");
  await press(page, "Create token");
  await page.getByLabel("Secret of first").waitFor();
  await enter(page, "Name", "second");
  assert.match(await page.getByLabel("Secret of first").inputValue(), /\w{20}/);
});

test("a clean restart of the store loses nothing", async (t) => {
  await store.stop();
  await store.start();
  const page = await open(t, `${server.url}/#/recoveries`, { refusals: /503/ });
  await sees(card(page, "Recovery 1 of main"), "Nothing skipped");
  assert.equal(await card(page, "Recovery 1 of main").getByText("Lost").count(), 0);
});
