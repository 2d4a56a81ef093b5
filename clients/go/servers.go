package fahao

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"
)

const (
	// maxReplyBytes is above the largest reply: 100,000 IDs of the longest format.
	maxReplyBytes = 64 << 20
	// maxWait is the longest that a server waits for its store.
	maxWait = 5 * time.Second
)

// servers sends each request to the server that last answered, and to the others in turn if it fails.
type servers struct {
	all       []server
	preferred atomic.Int64
	// A bare transport follows no redirect, which could carry the token to a host that nobody configured.
	http    http.RoundTripper
	token   string
	timeout time.Duration
	log     *slog.Logger
}

type server struct {
	url    string
	isDown atomic.Bool
}

func newServers(config Config) (*servers, error) {
	s := &servers{
		all:     make([]server, len(config.Servers)),
		http:    config.Transport,
		token:   strings.TrimSpace(config.Token),
		timeout: cmp.Or(config.Timeout, 2*time.Second),
		log:     cmp.Or(config.Logger, slog.Default()),
	}
	if s.http == nil {
		s.http = &http.Transport{TLSClientConfig: config.TLS.Clone(), MaxIdleConnsPerHost: 256, IdleConnTimeout: 20 * time.Second}
	} else if config.TLS != nil {
		return nil, errors.New("fahao: TLS would have no effect beside Transport; set it in the transport")
	}
	if len(s.all) == 0 {
		return nil, errors.New("fahao: no server is given; name at least one, such as http://127.0.0.1:8080")
	}
	if strings.ContainsFunc(s.token, func(letter rune) bool { return letter < '!' || letter > '~' }) {
		return nil, errors.New("fahao: the token holds a space or a character that is not ASCII")
	}
	for index, written := range config.Servers {
		base := strings.TrimRight(strings.TrimSpace(written), "/")
		parts, err := url.Parse(base)
		if err != nil || (parts.Scheme != "http" && parts.Scheme != "https") || parts.Host == "" || strings.ContainsAny(base, "?#@,") {
			return nil, fmt.Errorf("fahao: Servers[%d] must look like http://host:8080 or https://host, with no user or query", index)
		}
		s.all[index].url = base
	}
	s.preferred.Store(int64(rand.N(len(s.all))))
	return s, nil
}

// A request is what is sent to each server in turn.
type request struct {
	method, path string
	query        url.Values
	body         []byte
}

// post asks for IDs. Asking again is safe: those in a lost reply are a gap.
func (s *servers) post(ctx context.Context, path string, query url.Values, read func(*reply) error) error {
	return s.send(ctx, request{method: http.MethodPost, path: path, query: query}, read)
}

func (s *servers) send(ctx context.Context, asked request, read func(*reply) error) error {
	// The server names its store as the cause just before this client would give it up.
	asked.query.Set("wait_ms", fmt.Sprint(min(s.timeout-s.timeout/8, maxWait).Milliseconds()))
	code, fits, first := "unavailable", int64(0), int(s.preferred.Load())
	var reasons []string
	for turn := range s.all {
		index := (first + turn) % len(s.all)
		server := &s.all[index]
		err := s.exchange(ctx, server.url, asked, read)
		if err != nil && ctx.Err() != nil {
			return ctx.Err()
		}
		var refusal *Error
		if err != nil && !errors.As(err, &refusal) {
			s.note(server, err)
			reasons = append(reasons, fmt.Sprintf("%s: %v", server.url, err))
			continue
		}
		s.note(server, nil)
		if refusal == nil || !refusal.Retryable {
			s.preferred.Store(int64(index))
			return err
		}
		code, fits = refusal.Code, max(fits, refusal.fits)
		reasons = append(reasons, fmt.Sprintf("%s: %s: %s", server.url, code, refusal.Detail))
	}
	return &Error{Code: code, Detail: "no server gave IDs (" + strings.Join(reasons, "; ") + ")", Retryable: true, fits: fits}
}

func (s *servers) exchange(ctx context.Context, url string, asked request, read func(*reply) error) error {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	query := strings.ReplaceAll(asked.query.Encode(), "+", "%20")
	request, err := http.NewRequestWithContext(ctx, asked.method, url+asked.path+"?"+query, bytes.NewReader(asked.body))
	if err != nil {
		return err
	}
	request.Header.Set("Accept", "application/json")
	if s.token != "" {
		request.Header.Set("Authorization", "Bearer "+s.token)
	}
	// This is not sent. It lets the transport ask again if the server had closed an idle connection.
	request.Header["Idempotency-Key"] = nil
	response, err := s.http.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	if err != nil {
		return err
	}
	reply := &reply{status: response.StatusCode, Store: response.Header.Get("Fahao-Store")}
	if err := json.Unmarshal(body, reply); err != nil {
		return fmt.Errorf("HTTP %d with a malformed body: %w", reply.status, err)
	}
	return read(reply)
}

func (s *servers) closeIdle() {
	(&http.Client{Transport: s.http}).CloseIdleConnections()
}

// note logs each change, since no caller sees a failure that another server makes up for.
func (s *servers) note(server *server, failure error) {
	switch wasDown := server.isDown.Swap(failure != nil); {
	case failure != nil && !wasDown:
		s.log.Warn("a fahao server is down", "server", server.url, "error", failure)
	case failure == nil && wasDown:
		s.log.Info("a fahao server answers again", "server", server.url)
	}
}
