// Looking at a healthy node under load.

import assert from "node:assert/strict";
import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { before, test } from "node:test";
import { card, enter, open, pathOf, press, row, sees, signIn } from "./support/browser.js";
import { newServer } from "./support/server.js";

const MARKUP = `<img src=x onerror="alert(1)">/?#&%41 订单`;
const DESCRIPTION = "</small><script>alert(2)</script><b>bold</b> &amp;";
const LONG = "W".repeat(128);
/** Two pages exactly, so that the last one is full. */
const TAGS = Array.from({ length: 100 }, (_, index) => `tag-${String(index).padStart(3, "0")}`);
const BEYOND_DOUBLES = 9_007_199_254_740_993n;

const server = newServer();
before(async () => {
  await server.start(`[stores.east]\nurl = ${JSON.stringify(`sqlite:${join(server.directory, "east.db")}`)}`);
  await server.create(MARKUP, { description: DESCRIPTION });
  await server.create(LONG, { description: LONG });
  await server.create("big", { start: String(BEYOND_DOUBLES), step: 1000, max_step: 1000 });
  await server.create("closed", { access: "token" });
  await server.create("coupons", { scramble: { digits: 10 } });
  await server.create("flakes", { kind: "snowflake" });
  await server.create("sortable", { kind: "uuid", encoding: "ulid" });
  await server.create("striped", { stride: 2, stripes: { main: 0, east: 1 } });
  for (const tag of TAGS) await server.create(tag, { description: tag === "tag-077" ? "The Needle" : undefined });
  const busy = ["default", "flakes", "striped", "closed", MARKUP, LONG];
  for (const name of busy) await server.draw(name);
  void server.load(busy);
});

test("the binary serves every file of the console, under a strict policy", async () => {
  const directory = new URL("../../crates/fahao-server/console/", import.meta.url);
  for (const file of readdirSync(directory).filter((name) => !name.endsWith(".d.ts"))) {
    const response = await fetch(server.url + (file === "index.html" ? "/" : `/console/${file}`));
    const isCurrent = (await response.text()) === readFileSync(new URL(file, directory), "utf8");
    assert.ok(isCurrent, `${file} is missing from src/http/console.rs, or the binary is older than it`);
    assert.match(response.headers.get("content-security-policy") ?? "", /^default-src 'none'; script-src 'self';/);
  }
});

test("the overview names its node and plots what flows", async (t) => {
  const page = await open(t, server.url);
  await page.getByRole("heading", { name: "IDs are flowing" }).waitFor();
  const { name } = await server.call("GET", "/v1/node");
  await sees(page.getByRole("banner"), new RegExp(`^${name}$`));
  await row(page, "default").locator('.line[d*="L"]').waitFor({ state: "attached" });
  assert.match(await row(page, "default").innerText(), /segment\s+[\d.]+K?\s+\d+ \w+ .* held\s+100%/);
  await sees(row(page, "snowflake"), "Not in use on this node");
  assert.equal(await card(page, "Stores").getByText("Healthy").count(), 2);
});

test("a closed sequence shows its figures only while signed in", async (t) => {
  const page = await open(t, server.url);
  await sees(row(page, "closed"), "Sign in to see its figures");
  await sees(page, /leave out \d private sequence/);
  await signIn(page);
  await sees(row(page, "closed"), /held/);
  await press(page, "Sign out");
  await sees(row(page, "closed"), "Sign in to see its figures");
});

test("markup in a name or a description stays text", async (t) => {
  const page = await open(t, server.url);
  await sees(row(page, MARKUP), DESCRIPTION);
  assert.equal(await page.locator("main :is(img, script)").count(), 0);
  await row(page, MARKUP).getByRole("link").click();
  await card(page, "Ranges").waitFor();
  assert.equal(await page.locator("h1").textContent(), MARKUP);
  await sees(page, DESCRIPTION);
  await enter(page, "ID", "7");
  await press(page, "Decode");
  await page.getByRole("img", { name: "111".padStart(63, "0") }).waitFor();
  assert.equal(await page.locator("main :is(img, script)").count(), 0);
});

test("search and paging reach every sequence, and outlast a reload", async (t) => {
  const page = await open(t, server.url);
  const names = () => page.getByRole("rowheader").getByRole("link").allTextContents();
  await enter(page, "Search sequences", "tag-");
  await row(page, "tag-049").waitFor();
  assert.deepEqual(await names(), TAGS.slice(0, 50));
  await press(page, "Next");
  await sees(page, "Page 2");
  assert.deepEqual(await names(), TAGS.slice(50));
  assert.ok(await page.getByRole("button", { name: "Next" }).isDisabled());
  await page.reload();
  await sees(page, "Page 2");
  await press(page, "Previous");
  await row(page, "tag-000").waitFor();

  await sees(page.getByRole("group", { name: "Least headroom" }), "flakes");
  await page.getByLabel("Only those in use here").check();
  await sees(page, "No match among those in use");
  await enter(page, "Search sequences", "");
  await row(page, "striped").waitFor();
  assert.ok(!(await names()).includes("tag-000"));
  await page.getByLabel("Only those in use here").uncheck();

  await enter(page, "Search sequences", "needle");
  await row(page, "tag-077").waitFor();
  assert.deepEqual(await names(), ["tag-077"]);
  await enter(page, "Search sequences", "<i>nothing");
  await sees(page, "No name or description holds “<i>nothing”.");
});

test("ranges drain and refill, with every digit kept", async (t) => {
  const page = await open(t, server.url + pathOf("big"));
  const range = (/** @type {bigint} */ index) => `${BEYOND_DOUBLES + index * 1000n} – ${BEYOND_DOUBLES + index * 1000n + 999n}`;
  const first = card(page, "Ranges").getByRole("listitem").first();
  await sees(page, "Not in use on this node");
  await server.draw("big", 250);
  await sees(first, "750 of 1,000 left");
  await sees(first, range(0n));
  assert.equal(await first.locator("rect").getAttribute("width"), "75.00%");
  await server.draw("big", 1000);
  await sees(first, `– ${BEYOND_DOUBLES + 1999n}`);
  await sees(card(page, "Ranges"), range(2n));
});

test("a sequence's page shows its stripes or its worker slots", async (t) => {
  const page = await open(t, server.url + pathOf("striped"), { refusals: /404/ });
  await card(page, "Stripes").getByRole("row", { name: /^east Healthy id % 2 = 1 \d+/ }).waitFor();
  await card(page, "Stripes").getByRole("row", { name: /^main Healthy id % 2 = 0 \d+/ }).waitFor();
  await page.goto(server.url + pathOf("flakes"));
  await card(page, "Worker slots").getByRole("row", { name: /^0 .*this node .* UTC .*ms \d+ \w+$/ }).waitFor();
  await page.goto(server.url + pathOf("absent"));
  await sees(page, "No sequence has this name");
});

test("decoding draws an ID's own bits", async (t) => {
  const page = await open(t, `${server.url}/#/decode`, { refusals: /400/, timezoneId: "Asia/Shanghai" });
  /** @type {(name: string, id: string) => Promise<void>} */
  const decode = async (name, id) => {
    await enter(page, "Sequence", name);
    await enter(page, "ID", id);
    await press(page, "Decode");
  };
  const bitsOf = (/** @type {string} */ field) => page.locator(`[data-field="${field}"] .cells`).getAttribute("aria-label");

  await decode("flakes", String((400_000_000_000n << 22n) | (5n << 12n) | 3n));
  await sees(page, "2023-07-08T16:49:34.657Z");
  assert.deepEqual([await bitsOf("worker"), await bitsOf("sequence")], ["0000000101", "000000000011"]);
  for (const name of ["uuid", "sortable"]) {
    const id = await server.draw(name);
    await decode(name, id);
    await sees(page.getByRole("definition"), id);
    assert.deepEqual([await bitsOf("version"), await bitsOf("variant")], ["0111", "10"]);
  }
  await decode("", "017f22e2-79b0-7cc3-98c4-dc0c0c07398f");
  await sees(page, "2022-02-22T19:22:22.000Z");
  await sees(page, /Feb 23, 2022.* 3:22:22/);
  await enter(page, "ID", "12");
  assert.equal(await page.getByRole("definition").count(), 0);
  await press(page, "Decode");
  await sees(page, "For any other ID, name its sequence");
  await decode("coupons", await server.draw("coupons"));
  await sees(page, "Only an admin token shows what scrambling hides");
  await decode("flakes", "<b>12");
  await page.locator("form").getByRole("alert").waitFor();
});

test("Back returns to the same place in the list", async (t) => {
  const page = await open(t, server.url);
  const link = row(page, "tag-030").getByRole("link");
  await card(page, "Nodes").getByRole("table").waitFor();
  await link.scrollIntoViewIfNeeded();
  const top = await page.evaluate(() => scrollY);
  await link.click();
  await card(page, "Definition").waitFor();
  assert.deepEqual([top > 500, await page.evaluate(() => scrollY)], [true, 0]);
  await page.goBack();
  await page.waitForFunction((top) => scrollY === top, top);
});

test("the keyboard reaches a sequence, and keeps its place through a refresh", async (t) => {
  const page = await open(t, server.url);
  const focused = page.locator(":focus");
  await row(page, "default").waitFor();
  await page.keyboard.press("Tab");
  assert.equal(await focused.textContent(), "Skip to the content");
  await page.keyboard.press("Enter");
  assert.equal(await page.locator("h1:focus").count(), 1);
  await page.keyboard.press("/");
  await page.keyboard.insertText("flakes");
  await row(page, "default").waitFor({ state: "detached" });
  await page.keyboard.press("Tab");
  const line = await row(page, "flakes").locator(".line").elementHandle();
  await page.waitForFunction(([path, drawn]) => path?.getAttribute("d") !== drawn, /** @type {const} */ ([line, await line?.getAttribute("d")]));
  assert.equal(await focused.textContent(), "flakes");
  await page.keyboard.press("Enter");
  await card(page, "Worker slots").waitFor();
  assert.equal(await page.locator("h1:focus").textContent(), "flakes");
});

test("no page is wider than a phone, and colours follow the system", async (t) => {
  const page = await open(t, server.url, { viewport: { width: 320, height: 700 }, colorScheme: "dark" });
  const landmarks = { "/#/": "Healthy", [pathOf(LONG)]: "in use", [pathOf("flakes")]: "Last report", "/#/new": "Capacity", "/#/recoveries": "No recoveries", "/#/tokens": "Only an admin" };
  for (const [path, text] of Object.entries(landmarks)) {
    await page.goto(server.url + path);
    await sees(page, new RegExp(`^${text}`));
    if (path === "/#/") await row(page, LONG).waitFor();
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), path);
  }
  assert.ok(await page.locator("#nav").evaluate((menu) => menu.scrollWidth <= menu.clientWidth));
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const dark = await background();
  await page.emulateMedia({ colorScheme: "light" });
  assert.notEqual(await background(), dark);
});
