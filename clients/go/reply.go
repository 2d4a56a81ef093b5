package fahao

import (
	"errors"
	"fmt"
	"net/http"
	"time"
)

// A tiny fresh_ms would turn an idle client into a busy loop.
const leastFresh = 50 * time.Millisecond

type delivery int

const (
	unknown delivery = iota
	inRanges
	inBatches
	direct
)

// terms say how a sequence's IDs reach a client.
type terms struct {
	delivery delivery
	// fresh is for how long the time in an ID is close enough to the truth, or 0 if it has none.
	fresh time.Duration
	// If shardBits is above 0, the IDs of shard 0 are held, and a caller's shard goes in so many bits.
	shardBits uint8
}

func (t terms) isDated() bool {
	return t.delivery == inBatches && t.fresh > 0
}

// canHold says whether held IDs serve this caller. The server answers any other, or says what is wrong.
func (t terms) canHold(option Option) bool {
	if t.delivery == direct {
		return false
	}
	if !option.hasShard {
		return t.shardBits == 0
	}
	return t.delivery == unknown || (t.shardBits > 0 && option.shard>>t.shardBits == 0)
}

// A lease is what one refill brought. It has no runs if the server only said how to ask.
type lease struct {
	terms terms
	runs  []run
}

// A reply is a server's answer. Reading it gives checked IDs, the server's refusal as an [Error],
// or another error, which counts as a failure of that server.
type reply struct {
	status int
	Entry
	// Date hides the entry's, since JSON's reader takes no day without a time.
	Date   string `json:"date"`
	Ranges []struct {
		First  *int64 `json:"first,string"`
		Last   *int64 `json:"last,string"`
		Stride int64  `json:"stride"`
	} `json:"ranges"`
	IDs       []string `json:"ids"`
	Store     string   `json:"store"`
	FreshMs   *uint64  `json:"fresh_ms"`
	Code      string   `json:"code"`
	Detail    string   `json:"detail"`
	Fits      int64    `json:"fits"`
	Delivery  string   `json:"delivery"`
	ShardBits uint8    `json:"shard_bits"`
}

func (r *reply) lease(count int64) (lease, error) {
	var fresh time.Duration
	if r.FreshMs != nil {
		fresh = max(1, time.Duration(min(*r.FreshMs, 1<<40))*time.Millisecond)
	}
	instead := map[string]delivery{"batch": inBatches, "direct": direct}[r.Delivery]
	if r.status == http.StatusBadRequest && instead != unknown {
		return lease{terms: terms{instead, fresh, r.ShardBits}}, nil
	}
	if err := r.refusal(); err != nil {
		return lease{}, err
	}
	if fresh > 0 {
		fresh = max(fresh, leastFresh)
	}
	runs, err := r.ranges(count)
	return lease{terms{delivery: inRanges, fresh: fresh}, runs}, err
}

func (r *reply) ranges(count int64) (runs []run, err error) {
	room := count
	for _, written := range r.Ranges {
		if written.First == nil || written.Last == nil {
			return nil, errors.New("a range lacks one of its ends")
		}
		first, last, stride := *written.First, *written.Last, written.Stride
		if first < 0 || last < first || stride < 1 || (last-first)%stride != 0 {
			return nil, fmt.Errorf("steps of %d do not lead from %d to %d", stride, first, last)
		}
		// Counting steps, not IDs, avoids an overflow on the widest range.
		steps := (last - first) / stride
		if steps >= room {
			return nil, fmt.Errorf("the ranges hold more than the %d IDs asked for", count)
		}
		runs = append(runs, run{first: first, stride: stride, size: steps + 1})
		room -= steps + 1
	}
	if runs == nil {
		return nil, errors.New("the lease has no ranges")
	}
	return runs, nil
}

func (r *reply) ids(count int64) (run, error) {
	if err := r.refusal(); err != nil {
		return run{}, err
	}
	distinct := make(map[string]bool, len(r.IDs))
	for _, id := range r.IDs {
		distinct[id] = true
	}
	if distinct[""] || len(distinct) != len(r.IDs) || int64(len(r.IDs)) != count {
		return run{}, fmt.Errorf("the reply does not hold %d distinct IDs", count)
	}
	return run{size: count, texts: r.IDs}, nil
}

func (r *reply) entry(ref string) (entry Entry, err error) {
	if err := r.refusal(); err != nil {
		return Entry{}, err
	}
	if r.Ref != ref || r.ID == "" || r.State == "" {
		return Entry{}, fmt.Errorf("the reply is no entry of the reference %q", ref)
	}
	entry = r.Entry
	if r.Date != "" {
		entry.Date, err = time.Parse(time.DateOnly, r.Date)
	}
	return entry, err
}

func (r *reply) refusal() error {
	switch {
	case r.status == http.StatusOK || r.status == http.StatusCreated:
		return nil
	case r.status < 400 || r.Code == "":
		return fmt.Errorf("HTTP %d is not one of fahao's answers", r.status)
	}
	return &Error{Code: r.Code, Detail: r.Detail, Retryable: r.status >= 500, fits: r.Fits}
}
