// The console in Chinese.

import assert from "node:assert/strict";
import { readFileSync, readdirSync } from "node:fs";
import { test } from "node:test";
import { CAUSES } from "../../crates/fahao-server/console/advice.js";
import { REASONS } from "../../crates/fahao-server/console/zh-reasons.js";
import { TEXTS } from "../../crates/fahao-server/console/zh.js";
import { card, enter, open, pathOf, press, sees } from "./support/browser.js";
import { newServer } from "./support/server.js";

const SOURCES = new URL("../../crates/fahao-server/console/", import.meta.url);

test("every text has a translation with the same blanks, and none is left over", () => {
  const sources = readdirSync(SOURCES).map((file) => readFileSync(new URL(file, SOURCES), "utf8"));
  const texts = [...sources.join("\n").matchAll(/\b(?:t|say)\(\s*("(?:[^"\\]|\\.)*")/g)].map(([, literal = ""]) => JSON.parse(literal));
  assert.deepEqual(new Set(Object.keys(TEXTS)), new Set(texts));
  const blanks = (/** @type {string} */ text) => new Set(text.match(/\{\w+\}/g));
  for (const [english, chinese] of Object.entries(TEXTS)) assert.deepEqual(blanks(chinese), blanks(english), english);
});

/**
 * The texts that `pattern` finds in the Rust files under `paths`, with `{}` for each blank.
 * @type {(pattern: RegExp, ...paths: string[]) => string[]}
 */
function rustTexts(pattern, ...paths) {
  const crates = new URL("../../", SOURCES);
  const files = ["fahao-core/src/", "fahao-node/src/"].flatMap((folder) =>
    readdirSync(new URL(folder, crates), { recursive: true, encoding: "utf8" }).map((file) => folder + file),
  );
  const source = files.filter((file) => file.endsWith(".rs") && paths.some((path) => file.startsWith(path))).map((file) => readFileSync(new URL(file, crates), "utf8"));
  const blank = (/** @type {string} */ found) => (found === "{{" || found === "}}" ? found.slice(1) : "{}");
  return [...source.join("\n").matchAll(pattern)].map(([, text = ""]) => text.replace(/\\\n\s*/g, "").replaceAll('\\"', '"').replace(/\{\{|\}\}|\{[^{}]*\}/g, blank));
}

test("every refusal of what a form sends has a translation, and none is left over", () => {
  const checks = ["definition", "layout", "plan", "shape", "token", "quota", "uuids", "notation", "limits", "ledger", "protocol/advance"];
  const refusals = rustTexts(/\b(?:refuse|error)!\(\s*[A-Z]\w+,\s*"((?:[^"\\]|\\.)*)"/gs, "fahao-node/src/tokens", ...checks.map((path) => `fahao-core/src/${path}`));
  assert.deepEqual(refusals.filter((text) => /\w/.test(text) && !REASONS[text]), []);
  const all = new Set(rustTexts(/(?:[A-Z]\w+,|format!\()\s*"((?:[^"\\]|\\.)*)"/gs, ""));
  for (const [english, chinese] of Object.entries(REASONS)) {
    assert.ok(all.has(english), english);
    for (const [, index] of chinese.matchAll(/\{(\d)\}/g)) assert.ok(Number(index) < english.split("{}").length - 1, english);
  }
});

test("a refusal is in Chinese, and switching the language keeps what was typed", async (t) => {
  const server = newServer();
  await server.start();
  const page = await open(t, `${server.url}/#/new`, { refusals: /400/ });
  await enter(page, "Name", "orders");
  await page.getByText("More options").click();
  await enter(page, "Further keys, as JSON", '{"format": "A-"}');
  await sees(card(page, "Preview"), "needs exactly one {id}");
  await press(page, "中文");
  await sees(card(page, "预览"), "格式必须恰好有一个 {id}");
  assert.equal(await page.getByLabel("名称", { exact: true }).inputValue(), "orders");
});

test("the browser's language is taken, with advice on every trouble, until another is chosen", async (t) => {
  const server = newServer();
  await server.start();
  const { schemas } = (await server.call("GET", "/openapi.json")).components;
  const topics = schemas.Topic.oneOf.map((/** @type {{ const: string }} */ choice) => choice.const);
  assert.deepEqual(topics.filter((/** @type {string} */ topic) => !CAUSES[topic]?.[1]), []);

  await server.create("seats", { kind: "strict", max: "100" });
  await server.draw("seats", 95);
  const page = await open(t, server.url, { locale: "zh-CN" });
  await page.getByRole("heading", { name: "有 1 个警告" }).waitFor();
  await sees(page.getByRole("list", { name: "问题" }), /即将用完.*调高.*5\.0%/);
  assert.equal(await page.locator("html").getAttribute("lang"), "zh-CN");
  await page.goto(server.url + pathOf("seats"));
  await sees(page, "已授予到");

  await press(page, "English");
  await sees(page, "Granted below");
  await page.reload();
  await press(page, "中文");
  await sees(page, "已授予到");
});
