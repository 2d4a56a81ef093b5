// Package fahao issues unique IDs from ranges that it leases from fahao servers ahead of need,
// so that an ID costs no network call and the servers can be down for a while.
package fahao

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"
)

// Config holds a client's settings. Only Servers is required.
type Config struct {
	// Servers are the base URLs, http or https, of servers that share a store.
	Servers []string
	// Token is the bearer token, for sequences that need one.
	Token string
	// TLS holds the trust and the client certificate for HTTPS, in place of the system's.
	TLS *tls.Config
	// Transport sends the requests in place of the client's own, as for a proxy or tracing.
	Transport http.RoundTripper
	// Timeout is how long one server may take before the next is tried. The default is 2 seconds.
	Timeout time.Duration
	// Step is the fewest IDs to lease at once. The default is 1000.
	Step int
	// Runway is how long a lease should last at the rate seen. The default is 10 minutes.
	Runway time.Duration
	// Logger is told of failures that no caller sees. The default is slog.Default().
	Logger *slog.Logger
}

// A Client is safe for concurrent use. Make one for the whole program.
//
// It keeps a little state for each name that it is given, so do not pass it names from untrusted input.
type Client struct {
	sequences sync.Map
	servers   *servers
	sizing    sizing
	// life ends when the client is closed.
	life context.Context
	end  context.CancelFunc
}

// New checks config. No server is contacted until the first ID is asked for.
func New(config Config) (*Client, error) {
	if config.Timeout < 0 || config.Runway < 0 {
		return nil, fmt.Errorf("fahao: Timeout is %v and Runway is %v; neither may be negative", config.Timeout, config.Runway)
	}
	if config.Step < 0 || config.Step > maxLease {
		return nil, fmt.Errorf("fahao: Step is %d; use 1 to %d", config.Step, maxLease)
	}
	servers, err := newServers(config)
	if err != nil {
		return nil, err
	}
	life, end := context.WithCancel(context.Background())
	sizing := sizing{step: int64(cmp.Or(config.Step, 1000)), runway: cmp.Or(config.Runway, 10*time.Minute)}
	return &Client{servers: servers, sizing: sizing, life: life, end: end}, nil
}

// Sequence returns the handle of a sequence, which saves the look-up by name. It sends no request.
func (c *Client) Sequence(name string) *Sequence {
	found, ok := c.sequences.Load(name)
	if !ok {
		found, _ = c.sequences.LoadOrStore(name, newSequence(c, name))
	}
	return found.(*Sequence)
}

// NextID is [Sequence.NextID] of the sequence called name.
func (c *Client) NextID(ctx context.Context, name string, options ...Option) (int64, error) {
	return c.Sequence(name).NextID(ctx, options...)
}

// NextIDs is [Sequence.NextIDs] of the sequence called name.
func (c *Client) NextIDs(ctx context.Context, name string, count int, options ...Option) ([]int64, error) {
	return c.Sequence(name).NextIDs(ctx, count, options...)
}

// NextString is [Sequence.NextString] of the sequence called name.
func (c *Client) NextString(ctx context.Context, name string, options ...Option) (string, error) {
	return c.Sequence(name).NextString(ctx, options...)
}

// DropHeld drops the IDs held, which leaves a gap, and holds none until the next call.
// Call it before a snapshot of the process is taken, or every clone issues the same IDs.
func (c *Client) DropHeld() {
	for _, sequence := range c.sequences.Range {
		sequence.(*Sequence).buffer.dropHeld()
	}
	// Clones that shared a connection could read the same reply.
	c.servers.closeIdle()
}

// Close stops the background work and drops the IDs held, which leaves a gap. It always returns nil.
func (c *Client) Close() error {
	c.end()
	for _, sequence := range c.sequences.Range {
		sequence.(*Sequence).buffer.close()
	}
	c.servers.closeIdle()
	return nil
}
