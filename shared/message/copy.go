package message

import (
	"strconv"
	"strings"
	"time"
)

// The headers that a failure adds.
const (
	HeaderAttempt      = "attempt"
	HeaderParkedReason = "parked-reason"
	// HeaderExpiresAt is when the lifetime of the message that was copied ends, in RFC 3339.
	HeaderExpiresAt = "original-expires-at"
)

const (
	headerKey      = "original-routing-key"
	maxReasonBytes = 1024
)

// brokerCounters are written by the broker. Sent back to it, they get a message dropped as a
// dead-letter cycle, or miscounted.
var brokerCounters = []string{
	"x-delivery-count", "x-acquired-count", "x-death",
	"x-first-death-queue", "x-first-death-reason", "x-first-death-exchange",
	"x-last-death-queue", "x-last-death-reason", "x-last-death-exchange",
}

// Copy returns a received message made fit to publish again, at its first attempt. What would get
// it refused (the user id), routed twice (CC) or expired while parked (the lifetime) moves into
// original-* headers, as does the routing key.
func (m Message) Copy() Message {
	h := m.Headers.With(Headers{headerKey: m.Key})
	for _, name := range brokerCounters {
		delete(h, name)
	}
	delete(h, HeaderAttempt)
	delete(h, HeaderParkedReason)
	if cc, ok := h["CC"]; ok {
		h["original-cc"] = cc
		delete(h, "CC")
	}
	if m.UserID != "" {
		h["original-user-id"] = m.UserID
	}
	if m.Lifetime > 0 {
		h["original-expiration"] = strconv.FormatInt(m.Lifetime.Milliseconds(), 10)
		h[HeaderExpiresAt] = m.born().Add(m.Lifetime).UTC().Format(time.RFC3339Nano)
	}
	m.Headers, m.UserID, m.Lifetime = h, "", 0
	return m
}

// born is the latest moment at which m's lifetime can have begun. Its timestamp is cut to the
// second, and is believed only if the broker could have delivered a message that old.
func (m Message) born() time.Time {
	sent := m.Time.Add(time.Second)
	if age := m.Received.Sub(sent); age > 0 && age < m.Lifetime {
		return sent
	}
	return m.Received
}

// AfterFailure is for transports: it returns the copy to store after m failed, and how long to hold
// it before the next attempt. A delay of zero means that the copy is to be parked.
func (m Message) AfterFailure(reason error, delays []time.Duration) (Message, time.Duration) {
	next, attempt := m.Copy(), max(m.Attempt, 1)
	if attempt <= len(delays) && !IsPermanent(reason) {
		next.Headers[HeaderAttempt] = int32(attempt + 1)
		return next, delays[attempt-1]
	}
	text := reason.Error()
	next.Headers[HeaderAttempt] = int32(attempt)
	next.Headers[HeaderParkedReason] = strings.ToValidUTF8(text[:min(len(text), maxReasonBytes)], "")
	return next, 0
}
