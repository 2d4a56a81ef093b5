import java.time.Duration;
import java.time.Instant;
import java.util.Arrays;
import java.util.Date;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.stream.LongStream;
import org.redisson.Redisson;
import org.redisson.api.RScript;
import org.redisson.api.RedissonClient;
import org.redisson.config.Config;
import org.springframework.core.NestedExceptionUtils;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.data.redis.connection.RedisStandaloneConfiguration;
import org.springframework.data.redis.connection.jedis.JedisClientConfiguration;
import org.springframework.data.redis.connection.jedis.JedisConnectionFactory;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.data.redis.core.RedisCallback;
import org.springframework.data.redis.core.RedisOperations;
import org.springframework.data.redis.core.RedisTemplate;
import org.springframework.data.redis.core.SessionCallback;
import org.springframework.data.redis.core.StringRedisTemplate;
import org.springframework.data.redis.core.script.RedisScript;
import org.springframework.data.redis.support.atomic.RedisAtomicLong;

/**
 * Counts with Spring Data Redis and Redisson. Arguments: the loopback ports of a Redis and of fahao. Prints
 * what each answers, and then what fahao refuses.
 */
public class Count {
    static final Duration PATIENCE = Duration.ofMinutes(1);
    static final Duration DAY = Duration.ofDays(1);
    static final Instant FAR = Instant.parse("2100-01-01T00:00:00Z");

    /** Each in a database of its own, in which all use the same keys. */
    record Clients(LettuceConnectionFactory lettuce, JedisConnectionFactory jedis, RedissonClient redisson) {
        static Clients connect(String port) {
            var lettuce = new LettuceConnectionFactory(database(port, 1));
            var patient = JedisClientConfiguration.builder().connectTimeout(PATIENCE).readTimeout(PATIENCE);
            var jedis = new JedisConnectionFactory(database(port, 2), patient.usePooling().build());
            lettuce.afterPropertiesSet();
            jedis.afterPropertiesSet();
            return new Clients(lettuce, jedis, Count.redisson(port, 3, true));
        }
    }

    public static void main(String[] args) {
        // The clients' threads would keep the JVM alive.
        Thread.currentThread().setUncaughtExceptionHandler((thread, error) -> {
            error.printStackTrace();
            System.exit(1);
        });
        Clients clients = null;
        for (String port : args) {
            clients = Clients.connect(port);
            for (var factory : List.<RedisConnectionFactory>of(clients.lettuce, clients.jedis)) {
                defaultTemplate(factory);
                stringTemplate(factory);
                springAtomicLong(factory);
            }
            for (var redisson : List.of(clients.redisson, redisson(port, 4, false))) {
                redissonAtomicLong(redisson);
                idGenerator(redisson);
            }
            System.out.println("--");
        }
        springRefusals(clients.lettuce);
        springRefusals(clients.jedis);
        redissonRefusals(clients.redisson);
        System.exit(0);
    }

    static RedisStandaloneConfiguration database(String port, int database) {
        var config = new RedisStandaloneConfiguration("127.0.0.1", Integer.parseInt(port));
        config.setDatabase(database);
        return config;
    }

    /** With its script cache Redisson sends EVALSHA, and without it EVAL. */
    static RedissonClient redisson(String port, int database, boolean cachesScripts) {
        var config = new Config().setUseScriptCache(cachesScripts);
        int patience = (int) PATIENCE.toMillis();
        var server = config.useSingleServer().setAddress("redis://127.0.0.1:" + port).setDatabase(database);
        server.setTimeout(patience).setConnectTimeout(patience);
        return Redisson.create(config);
    }

    static RedisTemplate<Object, Object> jdkSerialising(RedisConnectionFactory factory) {
        var template = new RedisTemplate<Object, Object>();
        template.setConnectionFactory(factory);
        template.afterPropertiesSet();
        return template;
    }

    static void defaultTemplate(RedisConnectionFactory factory) {
        var redis = jdkSerialising(factory);
        var values = redis.opsForValue();
        // The template cannot deserialise a counter, so its users read one as a range of text.
        show("RedisTemplate", values.increment("order"), values.increment("order", 10), values.get("order", 0, -1),
                values.increment(List.of("shop", 7)), values.get("absent"), redis.hasKey("order"));
        show("expiry", redis.getExpire("order"), redis.expire("order", DAY), hours(redis.getExpire("order")),
                redis.delete("order"), redis.getExpire("order"), values.increment("order"));
    }

    static void stringTemplate(RedisConnectionFactory factory) {
        var redis = new StringRedisTemplate(factory);
        var values = redis.opsForValue();
        show("StringRedisTemplate", values.increment("order"), values.increment("order", 10), values.get("order"),
                values.setIfAbsent("order", "5"), values.setIfAbsent("ticket", "100", DAY), values.increment("ticket"),
                values.getAndSet("order", "50"), values.multiGet(List.of("order", "absent")), redis.type("order"));
        show("expiry", hours(redis.getExpire("ticket")), redis.persist("ticket"), redis.expire("order", DAY),
                hours(redis.getExpire("order", TimeUnit.SECONDS)), redis.expireAt("order", FAR),
                redis.delete("ticket"), redis.delete(List.of("order", "absent")), values.get("order"));
        show("pipeline", redis.executePipelined((RedisCallback<?>) connection -> {
            byte[] key = "piped".getBytes();
            connection.stringCommands().incr(key);
            connection.keyCommands().expire(key, DAY.toSeconds());
            connection.stringCommands().incrBy(key, 5);
            connection.stringCommands().get(key);
            return null;
        }));
        show("transaction", redis.execute(new SessionCallback<List<Object>>() {
            @Override
            public <K, V> List<Object> execute(RedisOperations<K, V> session) {
                redis.multi();
                values.increment("piped");
                redis.expire("piped", DAY);
                return redis.exec();
            }
        }));
    }

    static void springAtomicLong(RedisConnectionFactory factory) {
        var counter = new RedisAtomicLong("atomic", factory);
        show("RedisAtomicLong", counter.get(), counter.incrementAndGet(), counter.getAndIncrement(),
                counter.addAndGet(10), counter.getAndSet(20), new RedisAtomicLong("atomic", factory).getAndAdd(5),
                new RedisAtomicLong("seeded", factory, 1000).incrementAndGet());
        show("expiry", counter.expire(DAY), hours(counter.getExpire()), counter.expireAt(Date.from(FAR)),
                counter.persist(), counter.getExpire());
    }

    static void redissonAtomicLong(RedissonClient redisson) {
        var counter = redisson.getAtomicLong("atomic");
        show("RAtomicLong", counter.isExists(), counter.get(), counter.incrementAndGet(), counter.getAndIncrement(),
                counter.addAndGet(10), counter.getAndSet(20), counter.getAndAdd(5), counter.isExists());
        show("expiry", counter.expireIfSet(DAY), counter.expire(DAY), counter.expireIfNotSet(DAY.plus(DAY)),
                hours(counter.remainTimeToLive() / 1000), counter.expire(FAR), counter.expireIfGreater(DAY),
                counter.clearExpire(), counter.remainTimeToLive());
        counter.set(100);
        show("deletion", counter.get(), counter.delete(), counter.expire(DAY),
                counter.incrementAndGet(), counter.delete(), counter.delete());
        var batch = redisson.createBatch();
        batch.getAtomicLong("piped").incrementAndGetAsync();
        batch.getAtomicLong("piped").expireAsync(DAY);
        batch.getAtomicLong("piped").addAndGetAsync(5);
        show("batch", batch.execute().getResponses());
    }

    static void idGenerator(RedissonClient redisson) {
        var ids = redisson.getIdGenerator("ids");
        var other = redisson.getIdGenerator("ids");
        show("RIdGenerator", ids.tryInit(100, 3), other.tryInit(7, 9), ids.nextId(), other.nextId(),
                LongStream.generate(ids::nextId).limit(4).boxed().toList());
        show("expiry", ids.expire(DAY), hours(ids.remainTimeToLive() / 1000), ids.clearExpire(), ids.clearExpire(),
                ids.delete());
        show("defaults", redisson.getIdGenerator("ids").nextId(), redisson.getIdGenerator("ids").nextId());
    }

    static void springRefusals(RedisConnectionFactory factory) {
        var counter = new RedisAtomicLong("seeded", factory);
        var redis = new StringRedisTemplate(factory);
        refuse("serialised", () -> jdkSerialising(factory).opsForValue().setIfAbsent("seeded", 0L));
        refuse("compareAndSet", () -> counter.compareAndSet(1001, 1002));
        refuse("decrement", counter::decrementAndGet);
        refuse("lower", () -> new RedisAtomicLong("seeded", factory, 1000));
        refuse("script", () -> redis.execute(RedisScript.of("return redis.call('TIME')", Long.class), List.of("seeded")));
        show("after", counter.incrementAndGet());
    }

    static void redissonRefusals(RedissonClient redisson) {
        var counter = redisson.getAtomicLong("seeded");
        counter.set(1001);
        show("raised", counter.compareAndSet(1001, 1002));
        refuse("decrement", counter::decrementAndGet);
        refuse("lower", () -> counter.getAndSet(0));
        refuse("script", () -> redisson.getScript().eval(RScript.Mode.READ_WRITE, "return redis.call('TIME')", RScript.ReturnType.VALUE));
        show("after", counter.incrementAndGet());
    }

    static long hours(long seconds) {
        return Math.round(seconds / 3600.0);
    }

    static void show(String label, Object... results) {
        System.out.println(label + " " + Arrays.toString(results));
    }

    static void refuse(String label, Runnable call) {
        try {
            call.run();
            show(label, "succeeded");
        } catch (RuntimeException error) {
            show(label, NestedExceptionUtils.getMostSpecificCause(error).getMessage());
        }
    }
}
