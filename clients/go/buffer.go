package fahao

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"time"
)

const (
	firstPause   = 50 * time.Millisecond
	longestPause = 2 * time.Second
)

// A buffer keeps one sequence's stock filled, and serves the callers that the window could not.
//
// At most one refill is under way, and the lock is never held across a request.
type buffer struct {
	stock  stock
	life   context.Context
	source *source

	lock            sync.Mutex
	waiters         []*waiter
	isWanted        bool
	isRefilling     bool
	isRefillDropped bool
	alarm           *time.Timer
	failure         error
	pause           time.Duration
	retryAt         time.Time
}

// IDs are handed to a waiter, not left for it, so busier goroutines cannot starve it.
type waiter struct {
	count    int64
	option   Option
	runs     []run
	err      error
	answered chan struct{}
}

// take returns exactly count IDs, or nil if a server must be asked for each call.
func (b *buffer) take(ctx context.Context, count int64, option Option) ([]run, error) {
	caller := &waiter{count: count, option: option}
	b.update(func(now time.Time) {
		if b.stock.terms.isDated() {
			b.stock.dropStale(now)
		}
		switch {
		case b.life.Err() != nil:
			caller.err = errClosed()
		case b.serve(caller):
		case b.failure != nil && now.Before(b.retryAt):
			// During the pause callers get the last failure, so that an outage ties up none of them.
			caller.err = b.failure
		default:
			caller.answered = make(chan struct{})
			b.waiters = append(b.waiters, caller)
		}
		if !b.isWanted && (len(b.waiters) > 0 || b.stock.isLow()) {
			b.isWanted = true
			b.refillWhenDue(now)
		}
	})
	if caller.answered != nil {
		select {
		case <-caller.answered:
		case <-ctx.Done():
			b.update(func(time.Time) {
				b.waiters = slices.DeleteFunc(b.waiters, func(other *waiter) bool { return other == caller })
			})
			return nil, ctx.Err()
		}
	}
	return caller.runs, caller.err
}

// dropHeld drops what is on its way too. Those who wait ask a server.
func (b *buffer) dropHeld() {
	b.update(func(now time.Time) {
		b.stock.runs, b.stock.held = nil, 0
		b.isWanted, b.isRefillDropped = false, true
		b.dismissWaiters(nil)
		b.refillWhenDue(now)
	})
}

// close follows the end of life, which is what keeps the stock empty afterwards.
func (b *buffer) close() {
	b.update(func(now time.Time) {
		b.stock.runs, b.stock.held = nil, 0
		b.dismissWaiters(errClosed())
		b.refillWhenDue(now)
	})
}

// update runs a change on a stock that holds still.
func (b *buffer) update(change func(now time.Time)) {
	b.lock.Lock()
	defer b.lock.Unlock()
	b.stock.closeWindow()
	change(time.Now())
	b.stock.openWindow()
}

func (b *buffer) serve(caller *waiter) bool {
	if !b.stock.terms.canHold(caller.option) {
		return true
	}
	if b.stock.held < caller.count {
		return false
	}
	caller.runs = b.stock.take(caller.count, caller.option.shard)
	return true
}

func (b *buffer) dismissWaiters(failure error) {
	for _, caller := range b.waiters {
		caller.err = failure
		close(caller.answered)
	}
	b.waiters = nil
}

func (b *buffer) refillWhenDue(now time.Time) {
	if b.alarm != nil {
		b.alarm.Stop()
	}
	dueAt := now
	if !b.isWanted {
		dueAt = b.stock.renewAt()
	}
	if b.isRefilling || dueAt.IsZero() || b.life.Err() != nil {
		return
	}
	if wait := max(dueAt.Sub(now), b.retryAt.Sub(now)); wait > 0 {
		b.alarm = time.AfterFunc(wait, func() { b.update(b.refillWhenDue) })
		return
	}
	awaited := int64(0)
	for _, caller := range b.waiters {
		awaited += caller.count
	}
	b.isRefilling, b.isRefillDropped = true, false
	go b.refill(b.stock.terms, b.stock.nextSize(awaited, now), awaited > 0 || b.stock.held < b.stock.sizing.step)
}

func (b *buffer) refill(terms terms, count int64, orHeld bool) {
	lease, err := b.source.refill(b.life, terms, count, orHeld)
	isUnseen := false
	b.update(func(now time.Time) {
		if b.life.Err() != nil {
			return
		}
		if err != nil {
			isUnseen = b.failure == nil && len(b.waiters) == 0
			b.failed(err, now)
		} else if !b.isRefillDropped {
			b.received(lease, now)
		}
		b.isRefilling = false
		b.refillWhenDue(now)
	})
	if isUnseen {
		b.source.servers.log.Warn("fahao cannot refill a sequence", "sequence", b.source.name, "error", err)
	}
}

func (b *buffer) received(lease lease, now time.Time) {
	b.failure, b.pause = nil, 0
	b.stock.add(lease, now)
	b.waiters = slices.DeleteFunc(b.waiters, func(caller *waiter) bool {
		isServed := b.serve(caller)
		if isServed {
			close(caller.answered)
		}
		return isServed
	})
	b.isWanted = len(b.waiters) > 0
}

func (b *buffer) failed(failure error, now time.Time) {
	b.failure = failure
	b.pause = min(max(2*b.pause, firstPause), longestPause)
	b.retryAt = now.Add(b.pause/2 + rand.N(b.pause/2))
	b.dismissWaiters(failure)
	// A refusal is tried again only for a caller, or a mistyped name would be polled for ever.
	var refusal *Error
	b.isWanted = b.isWanted && errors.As(failure, &refusal) && refusal.Retryable && !b.stock.terms.isDated()
}
