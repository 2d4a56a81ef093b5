// Prints rows of docs/internals/benchmarks.md. Run it with scripts/bench-clients.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"fahao.io/fahao"
)

const rounds, calls = 7, 20_000_000

func main() {
	client, err := fahao.New(fahao.Config{Servers: []string{os.Getenv("FAHAO_SERVERS")}})
	check(0, err)
	ctx, orders := context.Background(), client.Sequence("orders")
	byHandle := func() {
		for range calls {
			check(orders.NextID(ctx))
		}
	}
	byName := func() {
		for range calls {
			check(client.NextID(ctx, "orders"))
		}
	}
	compare("Go, handle, 1 goroutine", 1, byHandle)
	compare("Go, handle, 2 goroutines", 2, byHandle)
	compare("Go, by name, 1 goroutine", 1, byName)
}

func check(_ int64, err error) {
	if err != nil {
		log.Fatal(err)
	}
}

var counter atomic.Int64

func add() {
	for range calls {
		counter.Add(1)
	}
}

func compare(work string, goroutines int, draw func()) {
	millionsPerSecond(goroutines, draw)
	var ours, theirs, ratios [rounds]float64
	for round := range rounds {
		ours[round], theirs[round] = millionsPerSecond(goroutines, draw), millionsPerSecond(goroutines, add)
		ratios[round] = ours[round] / theirs[round]
	}
	fmt.Printf("| %s | `atomic.Int64.Add` | %.3g | %.3g | **%.2f** (%.2f–%.2f) |\n",
		work, median(ours), median(theirs), median(ratios), slices.Min(ratios[:]), slices.Max(ratios[:]))
}

func millionsPerSecond(goroutines int, loop func()) float64 {
	began := time.Now()
	var group sync.WaitGroup
	group.Add(goroutines)
	for range goroutines {
		go func() {
			defer group.Done()
			loop()
		}()
	}
	group.Wait()
	return float64(goroutines*calls) / time.Since(began).Seconds() / 1e6
}

func median(values [rounds]float64) float64 {
	slices.Sort(values[:])
	return values[rounds/2]
}
