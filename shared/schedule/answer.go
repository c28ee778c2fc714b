package schedule

import "time"

// Status is what came of a command.
type Status string

// The scheduler's answers.
const (
	Scheduled Status = "scheduled"
	Cancelled Status = "cancelled" // it is never delivered; a recurring one stops after any occurrence in flight
	TooLate   Status = "too-late"  // it was delivered, or is on its way
	Unknown   Status = "unknown"   // there is no such schedule, or it finished over seven days ago
	Invalid   Status = "invalid"   // the command was parked
)

// Queued is the client's word for a command that the broker has stored and no scheduler has answered.
// It waits in the queue, and applies when a scheduler runs.
const Queued Status = "queued"

// Answer is the reply to a Command.
type Answer struct {
	ID     string `json:"id"`
	Status Status `json:"status"`
	Reason string `json:"reason,omitempty"` // why it is Invalid or Queued
	// Repeat says that the command had been applied before, and that this is its first answer again.
	Repeat bool `json:"-"`
}

// MessageType implements message.Body.
func (Answer) MessageType() string { return "schedule.answer" }

// Page is the reply to a request for the list.
type Page struct {
	Schedules []Entry `json:"schedules"`
	Next      string  `json:"next,omitempty"` // asks for the next page; empty on the last
}

// MessageType implements message.Body.
func (Page) MessageType() string { return "schedule.page" }

// Entry describes a pending schedule.
type Entry struct {
	ID       string    `json:"id"`
	At       time.Time `json:"at"` // when it is next due
	Cron     string    `json:"cron,omitempty"`
	Zone     string    `json:"tz,omitempty"`
	Exchange string    `json:"exchange,omitempty"`
	To       string    `json:"to"`
	Type     string    `json:"type,omitempty"`
	Failures int       `json:"failures,omitempty"` // how often its destination has refused it
}
