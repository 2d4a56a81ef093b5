// Counts with ioredis. Arguments: the loopback ports of a Redis and of fahao.
// Prints what each answers, and then what fahao refuses.

import Redis from "ioredis";

const DAY = 86400;

const show = (...results) => console.log(JSON.stringify(results));
const refuse = async (label, reply) => console.log(label, await reply.catch((error) => error.message));

const clients = process.argv.slice(2).map((port) => new Redis(`redis://127.0.0.1:${port}/1`, { connectTimeout: 60_000 }));
for (const redis of clients) {
  show(await redis.incr("order"), await redis.incrby("order", 10), await redis.get("order"), await redis.incr(Buffer.of(255, 0)));
  show(await redis.setnx("order", 5), await redis.set("ticket", 100, "EX", DAY, "NX"), await redis.incr("ticket"));
  show(await redis.ttl("order"), await redis.expire("order", DAY, "NX"), Math.round((await redis.ttl("order")) / 3600));
  show(await redis.mget("order", "absent"), await redis.del("order", "absent"), await redis.exists("order"));
  for (const pipeline of [redis.multi(), redis.pipeline()]) {
    show(...(await pipeline.incr("piped").expire("piped", DAY).get("piped").exec()));
  }
  console.log("--");
}

const fahao = clients.at(-1);
fahao.defineCommand("clock", { numberOfKeys: 0, lua: "return redis.call('TIME')" });
await refuse("compareAndSet", fahao.watch("ticket"));
await refuse("decrement", fahao.decr("ticket"));
await refuse("lower", fahao.set("ticket", 0));
await refuse("script", fahao.clock());
console.log("after", await fahao.incr("ticket"));
await fahao.set("large", "9007199254740992");
console.log("large", await fahao.incr("large"));
await Promise.all(clients.map((redis) => redis.quit()));
