package message

import "errors"

// Why a publish or a call failed; test with errors.Is. Only after ErrOutcomeUnknown and ErrNoReply
// may the message be stored. When a context ended the wait, its error is wrapped too.
var (
	ErrUnroutable     = errors.New("unroutable")
	ErrRefused        = errors.New("refused by the broker")
	ErrTooLarge       = errors.New("message too large")
	ErrInvalid        = errors.New("invalid message")
	ErrNotSent        = errors.New("not sent")
	ErrOutcomeUnknown = errors.New("outcome unknown")
	ErrNoReply        = errors.New("the request was stored, but no reply came")
)

// Why a publisher, caller or subscription can do nothing more.
var (
	ErrClosed = errors.New("closed")
	// ErrMisconfigured is what no retry can mend, such as a wrong password.
	ErrMisconfigured = errors.New("cannot use the broker")
)

// ErrEmpty is a Poller's word that no message is waiting.
var ErrEmpty = errors.New("the queue is empty")

// Why a message could not be handled.
var (
	// ErrUnknownType is retried, since a newer worker may know the type.
	ErrUnknownType = errors.New("no handler for message type")
	ErrUnreadable  = errors.New("cannot read the body")
	ErrPanic       = errors.New("the handler panicked")
)

// Permanent marks a handler's error as one that no retry can mend: the message is parked at once.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanent{err}
}

// IsPermanent reports whether err, or an error that it wraps, was marked by Permanent.
func IsPermanent(err error) bool {
	return errors.As(err, new(permanent))
}

type permanent struct{ error }

func (p permanent) Unwrap() error { return p.error }
