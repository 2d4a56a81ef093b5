import io.lettuce.core.ClientOptions;
import io.lettuce.core.RedisClient;
import io.lettuce.core.protocol.ProtocolVersion;
import redis.clients.jedis.DefaultJedisClientConfig;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.Jedis;
import redis.clients.jedis.RedisProtocol;

/** Draws IDs with Jedis and Lettuce, in both protocol versions. Arguments: a loopback port and a token. */
public class Draw {
    public static void main(String[] args) {
        int port = Integer.parseInt(args[0]);
        for (var protocol : RedisProtocol.values()) {
            var config = DefaultJedisClientConfig.builder().protocol(protocol).password(args[1]).timeoutMillis(60_000);
            try (var jedis = new Jedis(new HostAndPort("127.0.0.1", port), config.build())) {
                System.out.printf("Jedis %s %d %d ", protocol, jedis.incr("order"), jedis.incrBy("order", 10));
                var pipeline = jedis.pipelined();
                pipeline.incr("order");
                pipeline.incr("order");
                System.out.println(pipeline.syncAndReturnAll());
            }
        }
        var client = RedisClient.create("redis://" + args[1] + "@127.0.0.1:" + port);
        for (var protocol : ProtocolVersion.values()) {
            client.setOptions(ClientOptions.builder().protocolVersion(protocol).build());
            try (var connection = client.connect()) {
                var commands = connection.sync();
                System.out.printf("Lettuce %s %d %d%n", protocol, commands.incr("order"), commands.incrby("order", 10));
            }
        }
        client.shutdown();
    }
}
