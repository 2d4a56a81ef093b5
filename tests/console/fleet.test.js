// Several nodes on PostgreSQL: the fleet, the forms that change a sequence, and an outage.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { card, confirm, enter, open, pathOf, press, row, sees, signIn } from "./support/browser.js";
import { startPostgres } from "./support/postgres.js";
import { newServer } from "./support/server.js";

const store = await startPostgres();
after(store.close);
const server = newServer();
const configOf = (/** @type {string} */ name) =>
  `name = "${name}"\nstore = "${store.url}"\n[stores.archive]\nurl = ${JSON.stringify(`sqlite:${join(server.directory, "archive.db")}`)}`;
before(() => server.start(configOf("one")));

test("the first page lists every node and its rate, and marks one that is killed", async (t) => {
  const other = newServer();
  await other.start(configOf("two"));
  void other.load(["default"]);
  const page = await open(t, server.url);
  const nodes = card(page, "Nodes");
  await nodes.getByRole("row", { name: /^two .* Up \S+ [1-9]\S*$/ }).waitFor();
  await sees(nodes, /2 of 2 up, [1-9]\S* IDs a second in all/);

  await page.route("**/v1/nodes?*", async (route) => {
    const json = await server.call("GET", "/v1/nodes");
    json.nodes[1].version = "9.9.9";
    await route.fulfill({ json });
  });
  await sees(nodes, /Mixed versions: .* and 9\.9\.9/);
  await page.unrouteAll({ behavior: "wait" });

  await other.close();
  await nodes.getByRole("row", { name: /^two .* Silent since/ }).waitFor();
  await page.getByRole("heading", { name: "1 node is silent" }).waitFor();
});

test("a sequence is edited, moved, retired and revived, each after its consequence", async (t) => {
  await server.create("orders", { kind: "strict", max: "1000" });
  await server.draw("orders", 7);
  const page = await open(t, server.url + pathOf("orders"));
  await signIn(page);
  await enter(page, "Last number", "2 000");
  await press(page, "Save…");
  await sees(card(page, "Edit"), "“Last number” takes a whole number");
  await enter(page, "Last number", "9007199254740993");
  assert.equal(await card(page, "Edit").getByRole("alert").count(), 0);
  await page.getByLabel("Who may draw").selectOption("token");
  await confirm(page, "Save…", /"1000" → "9007199254740993".*will be refused.*never be lowered/, "Change");
  await sees(page, "Changed.");
  const { max, access, on_loss } = await server.show("orders");
  assert.deepEqual([max, access, on_loss], ["9007199254740993", "token", undefined]);

  await confirm(page, "Move…", /sealed, and goes on above that in archive/, "Move");
  await card(page, "Counter").getByRole("row", { name: /^archive Healthy/ }).waitFor();
  await confirm(page, "Retire…", /every node refuses orders/, "Retire");
  await sees(page, "It issues no more IDs");
  assert.equal((await server.request("GET", "/v1/ids/orders")).status, 404);

  await page.goto(`${server.url}/#/?retired=true`);
  await sees(row(page, "orders"), "retired");
  await page.goto(`${server.url}/#/new`);
  await enter(page, "Name", "orders");
  await sees(card(page, "Preview"), "was retired, and can never start over");
  await card(page, "Preview").getByRole("link").click();
  await confirm(page, "Revive…", /goes on where it stopped/, "Revive");
  await card(page, "Edit").waitFor();
  assert.ok(BigInt(await server.draw("orders")) > 7n);
});

test("a key is looked up and advanced", async (t) => {
  const key = "<b>shop/7";
  await server.create("tickets", { kind: "strict", keyed: true });
  const page = await open(t, server.url + pathOf("tickets"), { refusals: /404/ });
  await signIn(page);
  await enter(page, "Key", key);
  await press(page, "Look up");
  await sees(page, "This key has no number yet");
  await enter(page, "Key to advance", key);
  await page.getByLabel("How").selectOption("to");
  await enter(page, "Number", "500");
  await confirm(page, "Advance…", /for the key <b>shop\/7 alone/, "Advance");
  await sees(page, "no node issues a number below 500");
  await press(page, "Look up");
  await sees(card(page, "Look up a key"), /^499$/);
});

test("a ledger's series are listed, a period is closed and a series erased, and it is read once it is retired", async (t) => {
  await server.create("shops", { kind: "ledger", keyed: true, format: "{key}-{date:%Y}-{id:2}", reset: "yearly", zone: "Asia/Shanghai" });
  const path = (/** @type {string} */ key) => `/v1/ledgers/shops/entries/order?key=${key}&date=2025-12-31`;
  for (const key of ["north", "south"]) await server.call("PUT", path(key));
  const page = await open(t, server.url + pathOf("shops"));
  await signIn(page);
  await press(page, "List series");
  await sees(card(page, "Series"), "south");
  await enter(card(page, "Close a period"), "Period", "2025");
  await confirm(page, "Close…", /another entry in 2025/, "Close for good");
  await sees(page, "2025 is closed.");
  assert.equal((await server.request("PUT", path("west"))).status, 409);
  await enter(card(page, "Erase a series"), "Key", "north");
  await confirm(page, "Erase…", /north will be gone for good/, "Erase");
  await sees(page, "Entries erased: 1.");

  await server.call("DELETE", "/v1/sequences/shops");
  await page.reload();
  const finding = card(page, "Find an entry");
  await enter(finding, "Key", "north");
  await finding.getByLabel("Find by").selectOption("number");
  await enter(finding, "Reference or number", "north-2025-01");
  await press(finding, "Find");
  await sees(finding, /Erased.*2025-12-31.*Asia\/Shanghai/);
  const [download] = await Promise.all([page.waitForEvent("download"), press(page, "Export CSV")]);
  assert.match(readFileSync(await download.path(), "utf8"), /north-2025-01[^]*south-2025-01/);
});

test("a ledger's entry is found and voided, and a period of several pages is exported", async (t) => {
  await server.create("invoices", { kind: "ledger", format: "{date:%Y}-{id:4}", reset: "yearly", zone: "UTC" });
  const assign = (/** @type {string} */ ref) => server.call("PUT", `/v1/ledgers/invoices/entries/${encodeURIComponent(ref)}`);
  const { id, period } = await assign("=订单/1");
  for (let batch = 0; batch < 20; batch++) await Promise.all(Array.from({ length: 50 }, (_, index) => assign(`r${batch}-${index}`)));
  const page = await open(t, server.url + pathOf("invoices"), { refusals: /401/ });
  await press(page, "Export CSV");
  await sees(card(page, "Export"), "This needs a token. Sign in, and try again.");
  await signIn(page);

  const [finding, voiding] = [card(page, "Find an entry"), card(page, "Void an entry")];
  await enter(finding, "Reference or number", "=订单/1");
  await press(finding, "Find");
  await sees(finding, id);
  await enter(voiding, "Reference", "=订单/1");
  await enter(voiding, "Reason", "<i>declined");
  await confirm(page, "Void…", new RegExp(`${id} will be void for good`), "Void");
  await sees(voiding, "<i>declined");
  await sees(finding, "<i>declined");
  await finding.getByLabel("Find by").selectOption("number");
  await enter(finding, "Reference or number", id);
  await press(finding, "Find");
  await sees(finding, "<i>declined");

  await enter(card(page, "Export"), "Period", "2020");
  await press(page, "Export CSV");
  await sees(card(page, "Export"), "nothing was saved");
  await enter(card(page, "Export"), "Period", period);
  const [download] = await Promise.all([page.waitForEvent("download"), press(page, "Export CSV")]);
  const lines = readFileSync(await download.path(), "utf8").trimEnd().split("\r\n");
  assert.equal(download.suggestedFilename(), `invoices-${period}.csv`);
  assert.deepEqual([lines.length, lines.filter((line) => line.includes("ref,id"))[0]?.[0]], [1002, "\ufeff"]);
  assert.match(lines[1] ?? "", /^"'=订单\/1".*"void"/);
});

test("with the store stopped, what fails is shown as failing, and nothing of that outlasts the outage", async (t) => {
  await server.create("positions", { kind: "strict" });
  await server.create("short", { step: 10, max_step: 10 });
  for (const name of ["positions", "short", "snowflake"]) await server.draw(name);
  const page = await open(t, server.url, { refusals: /503/ });
  const creation = await open(t, `${server.url}/#/new`, { refusals: /503/ });
  await sees(row(page, "short"), /held/);
  await store.stop();

  const troubles = page.getByRole("list", { name: "Troubles" });
  await sees(troubles, /fail now\. Bring the store back, and do not restart nodes/);
  await sees(row(page, "positions"), "Failing");
  assert.equal(await row(page, "positions").locator(".meter.bad").count(), 1);
  await sees(card(page, "Nodes"), "cannot be read now");
  while ((await server.request("GET", "/v1/ids/short?wait_ms=50")).ok);
  await sees(row(page, "short"), "Failing");
  await page.getByRole("heading", { name: /sequences fail on this node/ }).waitFor();
  await creation.bringToFront();
  await enter(creation, "Name", "later");
  await press(creation, "Create…");
  await creation.locator("form").getByRole("alert").waitFor();
  await sees(creation.getByRole("banner"), /trouble/);

  await store.start();
  await creation.locator("form").getByRole("alert").waitFor({ state: "detached" });
  await sees(card(creation, "Preview"), "Capacity");
  await page.goto(`${server.url}/#/recoveries`);
  await sees(card(page, "Recovery 1 of main"), "Nothing skipped");
  await sees(card(page, "Recovery 1 of main"), /^one$/);
  await signIn(page);
  await confirm(page, "Accept the clock…", /takes its clock for right/, "Accept");
  await sees(page, "Sequences brought back: 0.");
});
