package fahao

import (
	"context"
	"strconv"
)

// A Sequence is the handle of one sequence, from [Client.Sequence]. It is safe for concurrent use.
type Sequence struct {
	buffer buffer
}

func newSequence(client *Client, name string) *Sequence {
	source := &source{name: name, servers: client.servers}
	sequence := &Sequence{buffer{life: client.life, source: source, stock: stock{sizing: client.sizing}}}
	sequence.buffer.stock.window.Store(&window{})
	return sequence
}

// NextID returns the next ID as a number. While a leased range is held and no option is given,
// it takes no lock, allocates nothing and does not look at ctx.
func (s *Sequence) NextID(ctx context.Context, options ...Option) (id int64, err error) {
	id, err = s.nextID(ctx, options, (*Sequence).nextIDSlowly)
	return
}

// nextID and NextID are shaped to fit the compiler's budget for inlining, which saves a third of the time.
// A call through a parameter counts for less than a direct one, and so do named results.
func (s *Sequence) nextID(ctx context.Context, options []Option,
	slowly func(*Sequence, context.Context, []Option) (int64, error)) (id int64, err error) {
	if open := s.buffer.stock.window.Load(); options == nil {
		if id = open.left.Add(-1); id >= 0 {
			return open.last - id*open.run.stride, nil
		}
	}
	id, err = slowly(s, ctx, options)
	return
}

func (s *Sequence) nextIDSlowly(ctx context.Context, options []Option) (int64, error) {
	runs, err := s.draw(ctx, 1, merged(options).numeric())
	if err != nil {
		return 0, err
	}
	return runs[0].number(0)
}

// NextIDs returns from 1 to 100,000 IDs, not always consecutive. It gives all of them or none.
func (s *Sequence) NextIDs(ctx context.Context, count int, options ...Option) ([]int64, error) {
	if count < 1 || count > maxBatch {
		return nil, badRequest("count must be from 1 to %d, not %d; for more, ask several times", maxBatch, count)
	}
	runs, err := s.draw(ctx, int64(count), merged(options).numeric())
	if err != nil {
		return nil, err
	}
	ids := make([]int64, 0, count)
	for _, run := range runs {
		for index := range run.size {
			id, err := run.number(index)
			if err != nil {
				return nil, err
			}
			ids = append(ids, id)
		}
	}
	return ids, nil
}

// NextString returns the next ID of any kind as the server prints it, with its format and padding.
func (s *Sequence) NextString(ctx context.Context, options ...Option) (string, error) {
	runs, err := s.draw(ctx, 1, merged(options))
	if err != nil {
		return "", err
	}
	if runs[0].texts != nil && runs[0].shard == 0 {
		return runs[0].texts[0], nil
	}
	id, err := runs[0].number(0)
	if err != nil {
		return "", err
	}
	return strconv.FormatInt(id, 10), nil
}

func (s *Sequence) draw(ctx context.Context, count int64, option Option) ([]run, error) {
	if s.buffer.life.Err() != nil {
		return nil, errClosed()
	}
	if option.date != "" || option.label != "" {
		return nil, badRequest("only a ledger's entry has a date or a label; leave them out, or call Assign")
	}
	if !option.hasKey {
		held, err := s.buffer.take(ctx, count, option)
		if held != nil || err != nil {
			return held, err
		}
	}
	fetched, err := s.buffer.source.ids(ctx, count, option)
	return []run{fetched}, err
}
