// Roles, the audit, and a node that requires a token.

import assert from "node:assert/strict";
import { test } from "node:test";
import { card, confirm, enter, giveToken, open, pathOf, press, sees } from "./support/browser.js";
import { newServer } from "./support/server.js";

test("a node that requires a token shows only its sign-in page, and then what the token covers", async (t) => {
  const server = newServer();
  await server.start("require_token = true");
  await server.create("a.bills", { kind: "ledger" });
  await server.call("PUT", "/v1/ledgers/a.bills/entries/r");
  const token = async (/** @type {string} */ role) => (await server.call("POST", "/v1/tokens", { name: role, role, sequences: ["a.*"] })).token;

  const page = await open(t, server.url, { refusals: /401/ });
  await sees(page, "This node shows nothing without a token");
  await press(page, "Enter a token");
  await giveToken(page, await token("read"));
  await page.getByRole("table", { name: "Sequences" }).getByRole("link", { name: "a.bills" }).waitFor();
  assert.equal(await page.getByRole("link", { name: "snowflake" }).count(), 0);

  await page.goto(server.url + pathOf("a.bills"));
  await enter(card(page, "Void an entry"), "Reference", "r");
  await enter(card(page, "Void an entry"), "Reason", "<b>twice</b>");
  await press(page, "Void…");
  await giveToken(page, await token("draw"));
  await sees(page, "This token has the role draw, and this needs write.");
  await giveToken(page, await token("write"));
  await press(page.getByRole("dialog", { name: "Void this entry?" }), "Void");
  await sees(card(page, "Void an entry"), "Voided");

  await page.getByRole("link", { name: "Audit" }).click();
  await sees(page.getByRole("row").filter({ hasText: "write" }), "<b>twice</b>");
  assert.equal(await page.getByText("create_token").count(), 0);
  await press(page, "Sign out");
  await sees(page, "This node shows nothing without a token");
});

test("a token gets a role, a prefix, an expiry and a quota", async (t) => {
  const server = newServer();
  await server.start();
  const page = await open(t, `${server.url}/#/tokens`);
  await press(page, "Enter the admin token");
  await giveToken(page);
  await enter(page, "Name", "team");
  await page.getByLabel("It may").selectOption("write");
  await enter(page, "Sequences", "team.*");
  await enter(page, "Expires after", "90d");
  await enter(page, "Quota", "500/1h");
  await press(page, "Create token");
  await sees(page.getByRole("row").filter({ hasText: /write.*team\.\*.*500\/1h.*Never used/ }), /^Expires/);
  await confirm(page, "Revoke team", /will be refused/, "Revoke");
  await sees(page, "No tokens yet");
});
