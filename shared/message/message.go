// Package message holds what every transport has in common: the envelope, codecs, dispatch by
// type, the transport interfaces and the worker pool. Code written against it runs on RabbitMQ
// and in memory alike.
package message

import (
	"crypto/rand"
	"time"
)

// Message is a body and what is said about it. A publisher fills in ID, AppID and Time when they
// are empty.
type Message struct {
	ID              string // the same on every repeat of this message
	Type            string // chooses the handler
	Key             string // the routing key
	CorrelationID   string
	ReplyTo         string
	AppID           string
	UserID          string // the broker refuses any but the publisher's own login
	ContentType     string // chooses the codec; JSON when empty
	ContentEncoding string
	Priority        uint8
	Time            time.Time     // when it was sent, to the second
	Lifetime        time.Duration // how long it may wait to be handled; for ever when zero
	Headers         Headers
	Body            []byte

	Received time.Time // when it arrived; zero on a message made here
	Attempt  int       // 1 on arrival, and one more after each failure
}

// Body is a Go value that can travel as a message. Declare the method on the value, not on a
// pointer to it.
type Body interface {
	// MessageType names the body on the wire, such as "order.placed".
	MessageType() string
}

// New returns a message with a fresh id that carries body as JSON.
func New(body Body) (Message, error) {
	return NewAs(JSON, body)
}

// NewID returns a random id that no other message has.
func NewID() string {
	return rand.Text()
}

// Arrived is for transports: it returns m as a handler should see it on arrival.
func (m Message) Arrived() Message {
	m.Received, m.Attempt = time.Now(), 1
	if attempt, ok := m.Headers.Int(HeaderAttempt); ok && attempt > 1 {
		m.Attempt = int(min(attempt, 1<<30))
	}
	if key, ok := m.Headers.Text(headerKey); ok {
		m.Key = key
	}
	return m
}
