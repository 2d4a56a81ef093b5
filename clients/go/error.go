package fahao

import "fmt"

// An Error says why no ID could be issued. The only other errors of a draw are those of its context.
type Error struct {
	// Code is the server's, such as "unknown_sequence", or "unavailable" if none gave a usable answer.
	Code string
	// Detail says what happened and what to do.
	Detail string
	// Retryable says that the cause is an outage, so the same call may succeed later.
	Retryable bool
	// fits is how many IDs are left of the quota that refused, or 0.
	fits int64
}

func (e *Error) Error() string {
	return "fahao: " + e.Code + ": " + e.Detail
}

func badRequest(format string, arguments ...any) error {
	return &Error{Code: "bad_request", Detail: fmt.Sprintf(format, arguments...)}
}

func errClosed() error {
	return &Error{Code: "unavailable", Detail: "this client has been closed; make a new one"}
}
