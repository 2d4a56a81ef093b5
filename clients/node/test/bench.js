// Prints a row of docs/internals/benchmarks.md. Run it with scripts/bench-clients.

import { Client } from "fahao";
import { Redis } from "ioredis";

const ROUNDS = 7;

async function millionsPerSecond(call, count) {
  const began = performance.now();
  for (let done = 0; done < count; done++) await call();
  return count / (performance.now() - began) / 1000;
}

const client = new Client({ servers: process.env.FAHAO_SERVERS });
const redis = new Redis(Number(process.env.REDIS_PORT), "127.0.0.1");
const rounds = [];
for (let round = 0; round <= ROUNDS; round++) {
  const ours = await millionsPerSecond(() => client.nextId("orders"), 2_000_000);
  const theirs = await millionsPerSecond(() => redis.incr("orders"), 10_000);
  if (round > 0) rounds.push({ ours, theirs, ratio: ours / theirs });
}
redis.disconnect();

function ranked(figure, rank) {
  const sorted = rounds.map((round) => round[figure]).sort((a, b) => a - b);
  return sorted[rank].toPrecision(3);
}

const [ours, theirs, ratio] = ["ours", "theirs", "ratio"].map((figure) => ranked(figure, ROUNDS >> 1));
const range = `${ranked("ratio", 0)}–${ranked("ratio", ROUNDS - 1)}`;
console.log(`| Node, \`nextId\` | ioredis \`INCR\` | ${ours} | ${theirs} | **${ratio}** (${range}) |`);
