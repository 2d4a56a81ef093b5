// Run these with scripts/with-node, which starts the server.
package fahao_test

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"fahao.io/fahao"
)

var ctx = context.Background()

func open(t *testing.T, config fahao.Config) *fahao.Client {
	t.Helper()
	if config.Servers == nil {
		config.Servers = []string{os.Getenv("FAHAO_SERVERS")}
	}
	client, err := fahao.New(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// openSilent returns a client of a server that accepts connections and never answers.
func openSilent(t *testing.T) (*fahao.Client, net.Listener) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return open(t, fahao.Config{Servers: []string{"http://" + listener.Addr().String()}, Timeout: time.Hour}), listener
}

func TestGoroutinesNeverShareAnID(t *testing.T) {
	const goroutines, turns = 8, 2000
	client := open(t, fahao.Config{Step: 50, Runway: 5 * time.Millisecond})
	for _, name := range []string{"orders", "snowflake"} {
		drawn := make([][]int64, goroutines)
		var group sync.WaitGroup
		for index := range drawn {
			group.Add(1)
			go func() {
				defer group.Done()
				for range turns {
					id, err := client.NextID(ctx, name)
					ids, batchErr := client.NextIDs(ctx, name, 2)
					if err := errors.Join(err, batchErr); err != nil {
						t.Error(err)
						return
					}
					drawn[index] = append(drawn[index], id, ids[0], ids[1])
				}
			}()
		}
		group.Wait()
		all := slices.Concat(drawn...)
		slices.Sort(all)
		if distinct := len(slices.Compact(all)); distinct != 3*goroutines*turns {
			t.Errorf("%s gave %d distinct IDs of %d", name, distinct, 3*goroutines*turns)
		}
	}
}

func TestAHeldIDAllocatesNothing(t *testing.T) {
	client := open(t, fahao.Config{Step: 100_000})
	orders := client.Sequence("orders")
	first, err := orders.NextID(ctx)
	if err != nil {
		t.Fatal(err)
	}
	var last int64
	allocations := testing.AllocsPerRun(999, func() {
		_, _ = client.NextID(ctx, "orders")
		last, _ = orders.NextID(ctx)
	})
	if allocations != 0 || last != first+2000 {
		t.Errorf("%v allocations, and IDs from %d to %d", allocations, first, last)
	}
}

func TestAWaitEndsWithItsContext(t *testing.T) {
	client, _ := openSilent(t)
	for _, options := range [][]fahao.Option{nil, {fahao.Key("acme")}} {
		limited, cancel := context.WithTimeout(ctx, 20*time.Millisecond)
		_, err := client.NextID(limited, "orders", options...)
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	}
}

func TestCloseEndsAWait(t *testing.T) {
	client, listener := openSilent(t)
	failure := make(chan error)
	go func() {
		_, err := client.NextID(ctx, "orders")
		failure <- err
	}()
	connection, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer connection.Close()
	_ = client.Close()
	var refusal *fahao.Error
	if err := <-failure; !errors.As(err, &refusal) || refusal.Code != "unavailable" || refusal.Retryable {
		t.Errorf("got %v", err)
	}
}

func TestADrawRefusesTheOptionsOfALedger(t *testing.T) {
	client := open(t, fahao.Config{})
	for _, option := range []fahao.Option{fahao.Date(time.Now()), fahao.Label("CRN")} {
		if _, err := client.NextID(ctx, "orders", option); err == nil || !strings.Contains(err.Error(), "call Assign") {
			t.Errorf("got %v", err)
		}
	}
}

func TestABadSettingIsNamed(t *testing.T) {
	servers := []string{"http://127.0.0.1:1"}
	for cause, config := range map[string]fahao.Config{
		"no server is given":     {},
		"must look like http://": {Servers: []string{"localhost:8080"}},
		"with no user":           {Servers: []string{"http://user:secret@localhost"}},
		"the token":              {Servers: servers, Token: "a\r\nX-Other: b"},
		"beside Transport":       {Servers: servers, Transport: http.DefaultTransport, TLS: &tls.Config{}},
		"Step is -1":             {Servers: servers, Step: -1},
		"Timeout is -1s":         {Servers: servers, Timeout: -time.Second},
	} {
		if _, err := fahao.New(config); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, not %q", err, cause)
		}
	}
}
