// The arithmetic behind the figures, which needs no browser.

import assert from "node:assert/strict";
import { test } from "node:test";
import { amount, duration, exact, percent } from "../../crates/fahao-server/console/format.js";
import { rateOf, record, samplesOf, totalSamples } from "../../crates/fahao-server/console/rates.js";

/** @type {(name: string, issued: bigint) => import("../../crates/fahao-server/console/types.js").Sequence} */
const sequence = (name, issued) => ({
  name,
  kind: "segment",
  origin: "fahao",
  retired: false,
  concealed: false,
  capacity: {},
  troubles: [],
  status: { issued: String(issued), rate: 42, waits: 0 },
});

test("a rate is exact even where the counts do not fit a double", () => {
  const [first, second] = [sequence("big", 2n ** 62n), sequence("big", 2n ** 62n + 6n)];
  record([first], 0);
  assert.equal(rateOf(first), 42);
  record([second], 2000);
  assert.equal(rateOf(second), 3);
});

test("a restart or a long silence leaves a gap, not a false rate", () => {
  record([sequence("gaps", 500n)], 0);
  record([sequence("gaps", 10n)], 2000);
  record([sequence("gaps", 900n)], 60_000);
  assert.deepEqual(samplesOf(sequence("gaps", 900n)), []);
});

test("a total leaves out the moments when a busy sequence went unread", () => {
  const both = (/** @type {bigint} */ issued) => [sequence("a", issued), sequence("b", issued)];
  record(both(0n), 0);
  record(both(20n), 2000);
  record([sequence("a", 40n)], 4000);
  record(both(60n), 6000);
  assert.deepEqual(totalSamples(both(60n)).map(({ rate }) => rate), [20, 20]);
});

test("figures keep their digits and do not overstate what is left", () => {
  assert.equal(exact("9223372036854775807"), "9,223,372,036,854,775,807");
  assert.equal(amount("9223372036854775806"), "9.22 quintillion");
  assert.deepEqual([0, 119.9, 179, 7200, 1e18].map(duration), ["0 s", "119 s", "2 min", "2 h", "over 1,000 years"]);
  assert.deepEqual([0, 0.00001, 0.05, 1].map(percent), ["0%", "<0.1%", "5%", "100%"]);
});
