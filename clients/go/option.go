package fahao

import (
	"cmp"
	"net/url"
	"strconv"
	"time"
)

// An Option tells a call what its sequence or ledger needs to know.
type Option struct {
	key, date, label string
	shard            int64
	hasKey, hasShard bool
	// isNumeric has a server refuse before a number is used up, if the IDs are text.
	isNumeric bool
}

// Key counts for key, of 1 to 512 bytes, in a keyed sequence or ledger. Each such draw is a request.
func Key(key string) Option {
	return Option{key: key, hasKey: true}
}

// Shard puts shard in the lowest bits of the IDs, for a sequence with shard_bits.
func Shard(shard int64) Option {
	return Option{shard: shard, hasShard: true}
}

// Date has [Client.Assign] make the entry for the day of date, in date's own location, and not for today.
func Date(date time.Time) Option {
	return Option{date: date.Format(time.DateOnly)}
}

// Label has [Client.Assign] print label where the ledger's format has {label}.
func Label(label string) Option {
	return Option{label: label}
}

func merged(options []Option) (all Option) {
	for _, option := range options {
		if option.hasKey {
			all.key, all.hasKey = option.key, true
		}
		if option.hasShard {
			all.shard, all.hasShard = option.shard, true
		}
		all.date, all.label = cmp.Or(option.date, all.date), cmp.Or(option.label, all.label)
	}
	return all
}

func (o Option) numeric() Option {
	o.isNumeric = true
	return o
}

// seriesQuery is what any call to a ledger has.
func (o Option) seriesQuery() url.Values {
	if o.hasKey {
		return url.Values{"key": {o.key}}
	}
	return url.Values{}
}

func (o Option) assignQuery() url.Values {
	query := o.seriesQuery()
	if o.date != "" {
		query.Set("date", o.date)
	}
	if o.label != "" {
		query.Set("label", o.label)
	}
	return query
}

func (o Option) drawQuery(count int64) url.Values {
	query := o.seriesQuery()
	query.Set("count", strconv.FormatInt(count, 10))
	if o.hasShard {
		query.Set("shard", strconv.FormatInt(o.shard, 10))
	}
	if o.isNumeric {
		query.Set("numeric", "true")
	}
	return query
}
