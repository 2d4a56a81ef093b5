// The Node client's driver for the suite in clients/conformance, whose README has the protocol.

import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";

import { Client, FahaoError } from "fahao";
import { InMemoryClient } from "fahao/testing";

let client;

const commands = {
  open(servers, token, caFile, timeoutMs, step) {
    const tls = caFile ? { ca: readFileSync(caFile, "utf8") } : undefined;
    client = new Client({ servers, token: token || undefined, tls, timeoutMs: Number(timeoutMs), step: Number(step) });
  },
  double(sharded, bits) {
    client = new InMemoryClient({ shardBits: { [sharded]: Number(bits) } });
  },
  drop: () => client.dropHeld(),
  close: () => client.close(),
  id: (name, _, key, shard) => client.nextId(name, options(key, shard)),
  ids: (name, count, key, shard) => client.nextIds(name, Number(count), options(key, shard)),
  string: (name, _, key, shard) => client.nextString(name, options(key, shard)),
  assign: (name, ref, key, _, date, label) =>
    client
      .assign(name, ref, { ...options(key), date: date ? new Date(date) : undefined, label: label || undefined })
      .then(wordsOf),
  find: (name, ref, key) => client.find(name, ref, options(key)).then(wordsOf),
  void: (name, ref, key, reason) => client.void(name, ref, reason, options(key)).then(wordsOf),
};

function wordsOf(entry) {
  return entry ? [entry.id, entry.number, entry.state, entry.date, Math.floor(entry.time / 1000), entry.reason] : [];
}

function options(key, shard) {
  return { key: key || undefined, shard: shard ? BigInt(shard) : undefined };
}

for await (const line of createInterface({ input: process.stdin })) {
  const [command, ...words] = line.split("\t");
  try {
    console.log(["ok", await commands[command](...words)].flat().join("\t"));
  } catch (error) {
    if (!(error instanceof FahaoError)) throw error;
    console.log(`error\t${error.code}\t${error.detail.replaceAll("\n", " ")}`);
  }
}
