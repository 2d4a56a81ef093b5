package fahao

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"sync/atomic"
)

const rememberedRanges = 1024

// A source makes the requests for one sequence, and the checks that span its replies.
type source struct {
	name    string
	servers *servers
	recent  []run
	store   atomic.Pointer[string]
}

// refill returns up to count IDs to hold, or only new terms. One goroutine at a time may call it.
func (s *source) refill(ctx context.Context, known terms, count int64, orHeld bool) (fetched lease, err error) {
	option := Option{hasShard: known.shardBits > 0}
	if known.delivery == inBatches {
		fetched = lease{terms: known, runs: make([]run, 1)}
		fetched.runs[0], err = s.ids(ctx, count, option)
	} else {
		fetched, err = s.lease(ctx, count, option, orHeld)
	}
	// A request is all or nothing, so the last IDs of a sequence or a quota come only in smaller ones.
	var refusal *Error
	if errors.As(err, &refusal) {
		smaller := refusal.fits
		if refusal.Code == "exhausted" {
			smaller = count / 2
		}
		if 0 < smaller && smaller < count {
			return s.refill(ctx, known, smaller, orHeld)
		}
	}
	if option.hasShard {
		fetched.terms.shardBits = known.shardBits
	} else if fetched.terms.shardBits > 0 {
		fetched.terms = terms{shardBits: fetched.terms.shardBits}
	}
	return fetched, err
}

func (s *source) ids(ctx context.Context, count int64, option Option) (ids run, err error) {
	err = s.servers.post(ctx, s.path("ids"), option.drawQuery(count), func(reply *reply) error {
		if ids, err = reply.ids(count); err != nil {
			return err
		}
		return s.keepToOneStore(reply.Store)
	})
	return ids, err
}

func (s *source) lease(ctx context.Context, count int64, option Option, orHeld bool) (leased lease, err error) {
	query := option.drawQuery(count)
	query.Set("or_held", strconv.FormatBool(orHeld))
	err = s.servers.post(ctx, s.path("leases"), query, func(reply *reply) error {
		if leased, err = reply.lease(count); err != nil || leased.runs == nil {
			return err
		}
		// First, so that a bad lease does not settle which store is the right one.
		if err := refuseOverlaps(leased.runs); err != nil {
			return err
		}
		if err := s.keepToOneStore(reply.Store); err != nil {
			return err
		}
		return s.remember(leased.runs)
	})
	return leased, err
}

func (s *source) path(route string) string {
	return "/v1/" + route + "/" + url.PathEscape(s.name)
}

// keepToOneStore keeps the first identity, which for UUIDs is empty, and refuses any other.
func (s *source) keepToOneStore(store string) error {
	if s.store.CompareAndSwap(nil, &store) || *s.store.Load() == store {
		return nil
	}
	return fmt.Errorf("its store is %q, and earlier IDs came from %q; servers that do not share a store "+
		"repeat each other's IDs, so give them all the same one", store, *s.store.Load())
}

// remember refuses ranges that share an ID with each other or with a recent one.
func (s *source) remember(ranges []run) error {
	all := slices.Concat(s.recent, ranges)
	if err := refuseOverlaps(all); err != nil {
		return err
	}
	s.recent = all[max(0, len(all)-rememberedRanges):]
	return nil
}

func refuseOverlaps(ranges []run) error {
	sorted := slices.SortedFunc(slices.Values(ranges), func(a, b run) int { return cmp.Compare(a.first, b.first) })
	for index, low := range sorted {
		for _, high := range sorted[index+1:] {
			if high.first > low.last() {
				break
			}
			if low.overlaps(high) {
				return fmt.Errorf("the ranges %d..%d and %d..%d overlap", low.first, low.last(), high.first, high.last())
			}
		}
	}
	return nil
}
