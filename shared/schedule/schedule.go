// Package schedule is the scheduler's command format, and a client that speaks it on any transport.
//
// A command is the message to deliver, with the routing key that it should finally have, plus the
// headers below. Any AMQP client can publish one to the scheduler's exchange.
package schedule

import (
	"cmp"
	"math"
	"time"

	"example.com/warren/shared/message"
)

// The headers of a command. None of them reaches the delivered message.
const (
	HeaderID       = "schedule-id"       // names the schedule; by default the message id
	HeaderAt       = "schedule-at"       // RFC 3339
	HeaderDelay    = "x-delay"           // milliseconds from intake
	HeaderCron     = "schedule-cron"     // a cron expression, or "@every 10s"
	HeaderZone     = "schedule-tz"       // the IANA zone of the cron expression; by default UTC
	HeaderExchange = "schedule-exchange" // by default the default exchange

	// These set properties of the delivered message that mean something else on the command.
	HeaderReplyTo       = "schedule-reply-to"
	HeaderLifetime      = "schedule-lifetime" // milliseconds, or a duration such as "90s"
	HeaderMessageID     = "schedule-message-id"
	HeaderCorrelationID = "schedule-correlation-id"
	HeaderPriority      = "schedule-priority" // as a property, it would let commands overtake each other

	HeaderCancel  = "schedule-cancel"  // the id to cancel
	HeaderList    = "schedule-list"    // asks for a Page: empty for the first, else the last one's Next
	HeaderBarrier = "schedule-barrier" // between replicas only
)

// HeaderRepeat is true on the answer to a command that had been applied before.
const HeaderRepeat = "schedule-repeat"

// Name is what a scheduler is called. Its fanout exchange has the same name.
type Name string

// DefaultName is the name of a scheduler that was given no other.
const DefaultName Name = "scheduler"

// Queue names the quorum queue of commands, which is bound to the scheduler's exchange.
func (n Name) Queue() string { return string(n) + ".commands" }

// QueueArgs are the arguments of the queue of commands. One replica at a time consumes, so commands
// apply in order, and no number of failovers gets one dropped.
func QueueArgs() message.Headers {
	return message.Headers{"x-single-active-consumer": true, "x-delivery-limit": math.MaxInt32}
}

// Command is a Schedule or a Cancel.
type Command interface {
	// Encode returns the command as a message, and the id of the schedule that it is about.
	Encode() (m message.Message, id string)
}

// Schedule is a message and when to deliver it. Set one of At, In and Cron; with none, it is due now.
type Schedule struct {
	// ID names the schedule, and is by default the message's id. A new command for a pending id
	// replaces that schedule.
	ID string
	// CommandID tells a new command from a repeat, which changes nothing. It is by default the
	// message's id, so set it to move a message to another time.
	CommandID string

	At   time.Time
	In   time.Duration // from when the scheduler takes the command
	Cron string        // such as "30 2 * * *" or "@every 10s"
	Zone string        // for Cron, such as "Europe/Paris"; by default UTC

	Exchange string          // the default exchange when empty
	Message  message.Message // its Key routes it
}

// Encode implements Command.
func (s Schedule) Encode() (message.Message, string) {
	m := s.Message
	if m.ID == "" {
		m.ID = message.NewID()
	}
	id := cmp.Or(s.ID, m.ID)

	// The command needs a correlation id of its own, for its answer.
	h := withoutCommand(m.Headers)
	h[HeaderID], h[HeaderCorrelationID] = id, m.CorrelationID
	for name, text := range map[string]string{
		HeaderCron: s.Cron, HeaderZone: s.Zone, HeaderExchange: s.Exchange, HeaderReplyTo: m.ReplyTo,
	} {
		if text != "" {
			h[name] = text
		}
	}
	if !s.At.IsZero() {
		h[HeaderAt] = s.At.Format(time.RFC3339Nano)
	}
	if s.In != 0 || s.At.IsZero() && s.Cron == "" {
		h[HeaderDelay] = milliseconds(s.In)
	}
	if m.Lifetime != 0 {
		h[HeaderLifetime] = milliseconds(m.Lifetime)
	}
	if m.Priority != 0 {
		h[HeaderPriority] = int32(m.Priority)
	}
	if s.CommandID != "" {
		h[HeaderMessageID], m.ID = m.ID, s.CommandID
	}
	m.Headers, m.CorrelationID, m.ReplyTo, m.Lifetime, m.Priority = h, "", "", 0, 0
	return m, id
}

// milliseconds rounds up, so that nothing happens early.
func milliseconds(d time.Duration) int64 {
	if d%time.Millisecond > 0 {
		return d.Milliseconds() + 1
	}
	return d.Milliseconds()
}

// withoutCommand returns a copy of h that lacks the command's headers, and those of an earlier copy
// that would override the message's routing key or lifetime.
func withoutCommand(h message.Headers) message.Headers {
	h = h.With(nil)
	for _, name := range []string{
		HeaderID, HeaderAt, HeaderDelay, HeaderCron, HeaderZone, HeaderExchange, HeaderReplyTo, HeaderLifetime,
		HeaderMessageID, HeaderCorrelationID, HeaderPriority, HeaderCancel, HeaderList, HeaderBarrier,
		"original-routing-key", message.HeaderExpiresAt,
	} {
		delete(h, name)
	}
	return h
}

// Cancel is the command to cancel the schedule with this id.
type Cancel string

// Encode implements Command.
func (c Cancel) Encode() (message.Message, string) {
	return message.Message{ID: message.NewID(), Headers: message.Headers{HeaderCancel: string(c)}}, string(c)
}
