// The forms behind the admin token.

import assert from "node:assert/strict";
import { before, test } from "node:test";
import { card, confirm, enter, giveToken, open, pathOf, press, sees, signIn } from "./support/browser.js";
import { ADMIN_TOKEN, newServer } from "./support/server.js";

const server = newServer();
before(async () => {
  await server.start();
  void server.load(["default", "snowflake"]);
});

test("a sequence is previewed, and created only after a token and a confirmation", async (t) => {
  const name = "<b>orders</b>/2";
  const page = await open(t, `${server.url}/#/new`, { refusals: /400/ });
  const preview = card(page, "Preview");
  await enter(page, "Name", name);
  await enter(page, "Description", "<i>for the shop</i>");
  await enter(page, "First number", "9007199254740993");
  await enter(page, "Last number", "5");
  await sees(preview.getByRole("alert"), /must be/);
  await enter(page, "Last number", "9007199254741992");
  await sees(preview, "1,000 IDs");
  assert.deepEqual(await preview.getByRole("listitem").allTextContents(), ["9007199254740993", "9007199254740994", "9007199254740995"]);

  await press(page, "Create…");
  await giveToken(page);
  const dialog = page.getByRole("dialog", { name: "Create this sequence?" });
  await sees(dialog, name);
  assert.equal((await server.request("GET", `/v1/sequences/${encodeURIComponent(name)}`)).status, 404);
  await press(dialog, "Create");
  await page.getByRole("heading", { name }).waitFor();
  assert.equal((await server.show(name)).description, "<i>for the shop</i>");
  assert.equal(await server.draw(name), "9007199254740993");
});

test("the preview follows the kind, the layout and further keys", async (t) => {
  const page = await open(t, `${server.url}/#/new`, { refusals: /400/ });
  const preview = card(page, "Preview");
  await enter(page, "Least step", "50");
  await page.getByRole("radio", { name: /^snowflake/ }).check();
  await sees(preview, "2080-07-10");
  await page.getByLabel("Layout").selectOption("Custom");
  await enter(page, "Worker bits", "600");
  await sees(preview, "expected a whole number up to 255");
  await enter(page, "Worker bits", "6");
  await sees(preview, /^64$/);
  await page.getByRole("radio", { name: /^uuid/ }).check();
  await page.getByLabel("Version").selectOption("5");
  await sees(preview, /^\w{8}-\w{4}-5/);

  await page.getByRole("radio", { name: /^strict/ }).check();
  await page.getByText("More options").click();
  await enter(page, "Further keys, as JSON", '{"start": 9007199254740993}');
  await sees(preview, "the browser would round it");
  await enter(page, "Further keys, as JSON", '{"format": "INV-{id:4}"}');
  await sees(preview, "INV-0001");
});

test("a name that is taken gets no preview, and is not created", async (t) => {
  const page = await open(t, `${server.url}/#/new`);
  await enter(page, "Name", "default");
  await sees(card(page, "Preview"), "exists already");
  assert.equal(await card(page, "Preview").getByRole("listitem").count(), 0);
  await press(page, "Create…");
  await sees(page.locator("form").getByRole("alert"), "exists already");
  assert.equal(await page.getByRole("dialog").count(), 0);
});

test("a token for a name that does not exist is asked about, and a revoked one's secret goes", async (t) => {
  const name = "W".repeat(100);
  const page = await open(t, `${server.url}/#/tokens`, { viewport: { width: 320, height: 700 } });
  await signIn(page);
  await enter(page, "Name", name);
  await enter(page, "Sequences", "default\ndefualt");
  await confirm(page, "Create token", /No sequence in service is named defualt\./, "Create");
  const secret = page.getByLabel(`Secret of ${name}`);
  await secret.waitFor();
  const button = await page.getByRole("button", { name: `Revoke ${name}` }).boundingBox();
  assert.ok(button && button.x + button.width <= 320);
  await confirm(page, `Revoke ${name}`, /will be refused/, "Revoke");
  await secret.waitFor({ state: "detached" });
});

test("advancing asks first, and a second Enter cancels", async (t) => {
  await server.create("ledger", { kind: "strict" });
  const page = await open(t, server.url + pathOf("ledger"), { refusals: /409/ });
  const dialog = page.getByRole("dialog", { name: "Advance this counter?" });
  await signIn(page);
  await page.getByLabel("How").selectOption("to");
  await enter(page, "Number", "9007199254740993");
  for (const key of ["Enter", "Escape"]) {
    await page.locator("form.busy").waitFor({ state: "detached" });
    await page.keyboard.press("Enter");
    await sees(dialog, "9,007,199,254,740,993");
    await page.keyboard.press(key);
    await dialog.waitFor({ state: "detached" });
  }
  assert.equal(await server.draw("ledger"), "1");

  await press(page, "Advance…");
  await press(dialog, "Advance");
  await sees(page, "no node issues a number below 9007199254740993.");
  await sees(card(page, "Counter"), "9007199254740993");
  assert.equal(await server.draw("ledger"), "9007199254740993");

  await enter(page, "Number", "5");
  await press(page, "Advance…");
  await press(dialog, "Advance");
  await sees(card(page, "Advance").getByRole("alert"), "never moves down");
});

test("a token is created, shown once and revoked", async (t) => {
  const name = "<u>shop</u>";
  await server.create("closed", { access: "token" });
  const page = await open(t, `${server.url}/#/tokens`);
  await press(page, "Enter the admin token");
  await giveToken(page);
  await sees(page, "No tokens yet");
  await enter(page, "Name", name);
  await enter(page, "Sequences", "closed\n\ndefault\n");
  await press(page, "Create token");
  const secret = await page.getByLabel(`Secret of ${name}`).inputValue();
  const drawWithSecret = async () => (await server.request("GET", "/v1/ids/closed", undefined, secret)).status;
  assert.equal(await drawWithSecret(), 200);

  await page.reload();
  await page.getByRole("row", { name: /shop.*closed.*default/ }).waitFor();
  assert.ok(!(await page.content()).includes(secret));
  await press(page, `Revoke ${name}`);
  await press(page.getByRole("dialog"), "Cancel");
  assert.equal(await drawWithSecret(), 200);
  await press(page, `Revoke ${name}`);
  await press(page.getByRole("dialog"), "Revoke");
  await sees(page, "No tokens yet");
  assert.equal(await drawWithSecret(), 401);
});

test("only an admin's token opens the forms, and it is kept only for the tab", async (t) => {
  const { token } = await server.call("POST", "/v1/tokens", { name: "reader", sequences: ["*"] });
  const page = await open(t, `${server.url}/#/tokens`, { refusals: /401|403/ });
  await press(page, "Enter the admin token");
  await giveToken(page, "wrong");
  await sees(page.getByRole("dialog"), "unknown, expired or revoked");
  await giveToken(page, token);
  await sees(page.getByRole("dialog"), "has the role draw, and this needs admin");
  await giveToken(page);
  await page.getByRole("cell", { name: "reader", exact: true }).waitFor();

  assert.deepEqual(await page.context().storageState(), { cookies: [], origins: [] });
  assert.ok(!(page.url() + (await page.content())).includes(ADMIN_TOKEN));
  await press(page, "Sign out");
  await sees(page, "Only an admin can see tokens");
  assert.equal(await page.evaluate(() => sessionStorage.length), 0);
});
