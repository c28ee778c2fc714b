// Package rpc makes calls with a deadline and typed errors, and answers them, on any transport.
package rpc

import (
	"context"
	"errors"
	"fmt"
	"time"

	"example.com/warren/shared/message"
)

// headerDeadline is when the caller stops waiting, in RFC 3339.
const headerDeadline = "deadline"

// Call sends a request and returns the reply, whose Type says what it is. If the server's handler
// failed, the error is an *Error. The request expires with ctx's deadline, which also bounds the
// handler.
func Call(ctx context.Context, caller message.Caller, request message.Message) (message.Message, error) {
	if deadline, ok := ctx.Deadline(); ok {
		request.Headers = request.Headers.With(message.Headers{headerDeadline: deadline.UTC().Format(time.RFC3339Nano)})
		if left := max(time.Until(deadline), time.Millisecond); request.Lifetime == 0 || left < request.Lifetime {
			request.Lifetime = left
		}
	}
	reply, err := caller.Call(ctx, request)
	if err != nil || reply.Type != (Error{}).MessageType() {
		return reply, err
	}
	remote, err := message.Decode[Error](reply)
	if err != nil {
		return message.Message{}, err
	}
	return message.Message{}, &remote
}

// Ask is Call for a request that has one type of reply.
func Ask[Reply message.Body](ctx context.Context, caller message.Caller, body message.Body) (Reply, error) {
	var none Reply
	request, err := message.New(body)
	if err != nil {
		return none, err
	}
	reply, err := Call(ctx, caller, request)
	if err != nil {
		return none, err
	}
	if reply.Type != none.MessageType() {
		return none, fmt.Errorf("asked %s for a %s, but the reply is a %q", request.Type, none.MessageType(), reply.Type)
	}
	return message.Decode[Reply](reply)
}

// Error is a server's word that it could not answer. A handler may return one to choose the code.
type Error struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

// MessageType implements message.Body.
func (Error) MessageType() string { return "rpc.error" }

func (e *Error) Error() string { return e.Code + ": " + e.Message }

var codes = []struct {
	err  error
	code string
}{
	{context.DeadlineExceeded, "timeout"},
	{message.ErrUnknownType, "unknown_type"},
	{message.ErrUnreadable, "unreadable"},
	{message.ErrPanic, "panic"},
	{message.ErrUnroutable, "unroutable"},
	{message.ErrRefused, "refused"},
	{message.ErrTooLarge, "too_large"},
	{message.ErrInvalid, "invalid"},
	{message.ErrNotSent, "not_sent"},
	{message.ErrOutcomeUnknown, "outcome_unknown"},
	{message.ErrNoReply, "outcome_unknown"},
}

// Describe gives any error a code: its own if it is an *Error, one such as "timeout" or "unroutable"
// if it is Warren's, and otherwise "failed".
func Describe(err error) *Error {
	if own, ok := errors.AsType[*Error](err); ok {
		return own
	}
	for _, known := range codes {
		if errors.Is(err, known.err) {
			return &Error{known.code, err.Error()}
		}
	}
	return &Error{"failed", err.Error()}
}
