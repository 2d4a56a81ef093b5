// Package fahaotest gives tests a [fahao.Client] that needs no server.
package fahaotest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"fahao.io/fahao"
)

const maxBytes, maxReasonBytes = 512, 1024

// Config holds the little that an in-memory client knows of its sequences.
type Config struct {
	// ShardBits has the bits of each sharded sequence.
	ShardBits map[string]int
}

// NewClient returns a client in which each name, and each key of a name, counts from 1, so two of them repeat
// each other's IDs. It knows no formats or periods: an ID is its number, after the label if there is one.
func NewClient(config Config) *fahao.Client {
	server := &memory{shardBits: maps.Clone(config.ShardBits), counts: map[series]int64{}, entries: map[place]document{}}
	client, err := fahao.New(fahao.Config{Servers: []string{"http://memory.invalid"}, Transport: server})
	if err != nil {
		panic(err)
	}
	return client
}

type (
	series struct{ name, key string }
	place  struct {
		series
		ref string
	}
	document map[string]any
)

// A memory answers requests as a server would, with no socket.
type memory struct {
	shardBits map[string]int
	lock      sync.Mutex
	counts    map[series]int64
	entries   map[place]document
}

func (m *memory) RoundTrip(request *http.Request) (*http.Response, error) {
	defer request.Body.Close()
	if err := request.Context().Err(); err != nil {
		return nil, err
	}
	m.lock.Lock()
	defer m.lock.Unlock()
	answer, reply := m.answer(request), httptest.NewRecorder()
	if answer["code"] != nil {
		reply.WriteHeader(http.StatusBadRequest)
	}
	if err := json.NewEncoder(reply).Encode(answer); err != nil {
		return nil, err
	}
	return reply.Result(), nil
}

func (m *memory) answer(request *http.Request) document {
	// The path is /v1/ROUTE/NAME, and for a ledger goes on with /entries/REF.
	segments := strings.Split(request.URL.EscapedPath(), "/")
	for index := range segments {
		segments[index], _ = url.PathUnescape(segments[index])
	}
	query := request.URL.Query()
	counted := series{segments[3], query.Get("key")}
	switch route := segments[2]; {
	case query.Has("key") && (counted.key == "" || len(counted.key) > maxBytes):
		return refusal("bad_request", "a key has 1 to %d bytes, and this one has %d", maxBytes, len(counted.key))
	case route == "leases":
		return document{"code": "bad_request", "delivery": "direct"}
	case route == "ids":
		return m.draw(counted, query)
	default:
		return m.enter(place{counted, segments[5]}, request)
	}
}

func (m *memory) draw(counted series, query url.Values) document {
	count, _ := strconv.Atoi(query.Get("count"))
	shard, _ := strconv.ParseInt(query.Get("shard"), 10, 64)
	bits := m.shardBits[counted.name]
	if query.Has("shard") != (bits > 0) || shard>>bits != 0 {
		return refusal("bad_request", "the shard is %q, and ShardBits gives %q %d bits", query.Get("shard"), counted.name, bits)
	}
	ids := make([]string, count)
	for index := range ids {
		m.counts[counted]++
		ids[index] = strconv.FormatInt(m.counts[counted]<<bits|shard, 10)
	}
	return document{"ids": ids}
}

func (m *memory) enter(at place, request *http.Request) document {
	var body struct{ Reason string }
	isVoid := json.NewDecoder(request.Body).Decode(&body) == nil
	entry := m.entries[at]
	switch {
	case isVoid && (strings.TrimSpace(body.Reason) == "" || len(body.Reason) > maxReasonBytes):
		return refusal("bad_request", "a reason has 1 to %d bytes, not all blank; this one has %d", maxReasonBytes, len(body.Reason))
	case len(at.ref) > maxBytes:
		return refusal("bad_request", "a reference has 1 to %d bytes, and this one has %d", maxBytes, len(at.ref))
	case entry == nil && request.Method == http.MethodPut:
		return m.assign(at, request.URL.Query())
	case entry == nil:
		return refusal("unknown_key", "%q has no entry", at.ref)
	case isVoid && entry["state"] != "void":
		entry["state"], entry["reason"] = "void", body.Reason
	}
	return entry
}

func (m *memory) assign(at place, query url.Values) document {
	now := time.Now()
	today := now.Format(time.DateOnly)
	date := cmp.Or(query.Get("date"), today)
	if date > today {
		return refusal("bad_request", "%s is in the future", date)
	}
	m.counts[at.series]++
	number := strconv.FormatInt(m.counts[at.series], 10)
	m.entries[at] = document{
		"ref": at.ref, "id": query.Get("label") + number, "number": number, "state": "issued", "time": now, "date": date,
	}
	return m.entries[at]
}

func refusal(code, format string, arguments ...any) document {
	return document{"code": code, "detail": fmt.Sprintf(format, arguments...)}
}
