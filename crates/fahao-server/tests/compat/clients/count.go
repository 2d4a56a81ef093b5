// Counts with go-redis. Arguments: the loopback ports of a Redis and of fahao.
// Prints what each answers, and then what fahao refuses.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/redis/go-redis/v9"
)

const day = 24 * time.Hour

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func count(ctx context.Context, client *redis.Client) {
	fmt.Println(must(client.Incr(ctx, "order").Result()), must(client.IncrBy(ctx, "order", 10).Result()),
		must(client.Get(ctx, "order").Int64()), must(client.Incr(ctx, "\xff\x00").Result()))
	fmt.Println(must(client.SetNX(ctx, "order", 5, 0).Result()), must(client.SetNX(ctx, "ticket", 100, day).Result()),
		must(client.Incr(ctx, "ticket").Result()))
	fmt.Println(must(client.TTL(ctx, "order").Result()), must(client.ExpireNX(ctx, "order", day).Result()),
		must(client.TTL(ctx, "order").Result()).Round(time.Hour))
	fmt.Println(must(client.MGet(ctx, "order", "absent").Result()), must(client.Del(ctx, "order", "absent").Result()),
		client.Get(ctx, "order").Err() == redis.Nil)
	for _, pipeline := range []redis.Pipeliner{client.TxPipeline(), client.Pipeline()} {
		number, expires, text := pipeline.Incr(ctx, "piped"), pipeline.Expire(ctx, "piped", day), pipeline.Get(ctx, "piped")
		must(pipeline.Exec(ctx))
		fmt.Println(number.Val(), expires.Val(), text.Val())
	}
}

func main() {
	ctx := context.Background()
	var client *redis.Client
	for _, port := range os.Args[1:] {
		url := "redis://127.0.0.1:" + port + "/1?dial_timeout=1m&read_timeout=1m"
		client = redis.NewClient(must(redis.ParseURL(url)))
		count(ctx, client)
		fmt.Println("--")
	}
	fmt.Println("compareAndSet", client.Watch(ctx, func(*redis.Tx) error { return nil }, "ticket"))
	fmt.Println("decrement", client.Decr(ctx, "ticket").Err())
	fmt.Println("lower", client.Set(ctx, "ticket", 0, 0).Err())
	fmt.Println("script", redis.NewScript("return redis.call('TIME')").Run(ctx, client, nil).Err())
	fmt.Println("after", must(client.Incr(ctx, "ticket").Result()))
}
