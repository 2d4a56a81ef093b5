package fahao

import (
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode/utf8"
)

const (
	// A call to a ledger is repeated for so many times the timeout, and at most for longestRetry.
	timeoutsToRetry = 5
	longestRetry    = 15 * time.Second
)

// An Entry is one number of a ledger.
type Entry struct {
	// Ref is the caller's reference.
	Ref string `json:"ref"`
	// ID is the number as the ledger's format prints it.
	ID string `json:"id"`
	// Number is the number within its period.
	Number int64 `json:"number,string"`
	// State is "issued", or "void" if the number must not be used.
	State string `json:"state"`
	// Time is when it was assigned.
	Time time.Time `json:"time"`
	// Date is the day that it is for, as midnight in UTC. An imported entry may have none.
	Date time.Time `json:"date"`
	// Period is its period, if the ledger has reset.
	Period string `json:"period"`
	// Reason says why it is void.
	Reason string `json:"reason"`
}

// Assign returns the entry of ref, which gets the ledger's next number if it has none. It takes [Key], [Date] and [Label].
// Asking again is safe, and during an outage Assign does so by itself for a while.
func (c *Client) Assign(ctx context.Context, ledger, ref string, options ...Option) (Entry, error) {
	return c.askLedger(ctx, ledger, ref, request{method: http.MethodPut, query: merged(options).assignQuery()})
}

// Find returns the entry of ref, and whether it has one.
func (c *Client) Find(ctx context.Context, ledger, ref string, options ...Option) (Entry, bool, error) {
	entry, err := c.askLedger(ctx, ledger, ref, request{method: http.MethodGet, query: merged(options).seriesQuery()})
	var refusal *Error
	if errors.As(err, &refusal) && refusal.Code == "unknown_key" {
		return Entry{}, false, nil
	}
	return entry, err == nil, err
}

// Void makes the entry of ref void. This needs a token with the role write.
func (c *Client) Void(ctx context.Context, ledger, ref, reason string, options ...Option) (Entry, error) {
	body, err := json.Marshal(map[string]string{"reason": reason})
	if err != nil {
		return Entry{}, err
	}
	return c.askLedger(ctx, ledger, ref, request{http.MethodPost, "/void", merged(options).seriesQuery(), body})
}

// askLedger sends asked, whose path is what follows the entry's.
func (c *Client) askLedger(ctx context.Context, ledger, ref string, asked request) (Entry, error) {
	if ref == "" || !utf8.ValidString(ref) {
		return Entry{}, badRequest("a reference is 1 to 512 bytes of UTF-8, and %q is not", ref)
	}
	// A proxy would take a segment of dots for a step in the path.
	segment := strings.ReplaceAll(url.PathEscape(ref), ".", "%2E")
	source := c.Sequence(ledger).buffer.source
	asked.path = source.path("ledgers") + "/entries/" + segment + asked.path
	var entry Entry
	read := func(reply *reply) (err error) {
		if entry, err = reply.entry(ref); err != nil {
			return err
		}
		return source.keepToOneStore(reply.Store)
	}
	end := time.Now().Add(min(timeoutsToRetry*c.servers.timeout, longestRetry))
	for pause := 50 * time.Millisecond; c.life.Err() == nil; pause = min(2*pause, time.Second) {
		err := c.servers.send(ctx, asked, read)
		if err == nil {
			return entry, nil
		}
		var refusal *Error
		if !errors.As(err, &refusal) || !refusal.Retryable || time.Now().After(end) {
			return Entry{}, err
		}
		select {
		case <-ctx.Done():
			return Entry{}, ctx.Err()
		case <-time.After(pause/2 + rand.N(pause/2)):
		}
	}
	return Entry{}, errClosed()
}
