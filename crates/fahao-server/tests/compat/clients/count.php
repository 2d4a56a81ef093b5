<?php
// Counts with phpredis. Arguments: the loopback ports of a Redis and of fahao.

const DAY = 86400;
const SERIAL = "local n = redis.call('INCR', KEYS[1]) if n == 1 then redis.call('EXPIRE', KEYS[1], ARGV[1]) end return n";

function show(...$results): void
{
    echo json_encode($results), "\n";
}

foreach (array_slice($argv, 1) as $port) {
    $redis = new Redis();
    $redis->connect('127.0.0.1', (int) $port, 60);
    $redis->select(1);
    show($redis->incr('order'), $redis->incrBy('order', 10), $redis->get('order'));
    show($redis->hIncrBy('rooms', 'a', 1), $redis->hIncrBy('rooms', 'a', 2), $redis->hMGet('rooms', ['a', 'b']));
    show($redis->eval(SERIAL, ['serial', DAY], 1), $redis->evalSha(sha1(SERIAL), ['serial', DAY], 1));
    show(round($redis->ttl('serial') / 3600));
    foreach ([Redis::MULTI, Redis::PIPELINE] as $mode) {
        show($redis->multi($mode)->incr('piped')->expire('piped', DAY)->get('piped')->exec());
    }
    echo "--\n";
}
