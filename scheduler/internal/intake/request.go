package intake

import (
	"cmp"
	"fmt"

	"example.com/warren/scheduler/internal/store"
	"example.com/warren/shared/message"
	"example.com/warren/shared/schedule"
)

// maxRecurringID leaves room in a message id for the time of an occurrence.
const maxRecurringID = 220

// request is one delivery from the queue of commands. At most one of command, list and invalid is
// set. With none it is a replica's test of the marker, which asks for nothing.
type request struct {
	delivery message.Delivery
	command  *store.Command
	list     *store.Cursor
	invalid  error

	reply message.Body
}

func read(delivery message.Delivery, maxBody int) *request {
	m := delivery.Message()
	r := &request{delivery: delivery}
	if token, ok := m.Headers.Text(schedule.HeaderBarrier); ok {
		if token != "" {
			r.command = new(store.Barrier(token))
		}
	} else if text, ok := m.Headers.Text(schedule.HeaderList); ok {
		cursor, err := store.ParseCursor(text)
		r.list, r.invalid = &cursor, err
	} else {
		command, err := toCommand(m, maxBody)
		r.command, r.invalid = &command, err
	}
	if r.invalid != nil {
		id, _ := m.Headers.Text(schedule.HeaderID)
		r.command, r.list = nil, nil
		r.reply = schedule.Answer{ID: cmp.Or(id, m.ID), Status: schedule.Invalid, Reason: r.invalid.Error()}
	}
	return r
}

func toCommand(m message.Message, maxBody int) (store.Command, error) {
	parsed, err := schedule.Parse(m)
	if err != nil {
		return store.Command{}, err
	}
	if id, ok := parsed.(schedule.Cancel); ok {
		return store.Cancel(string(id), m.ID), nil
	}
	s := parsed.(schedule.Schedule)
	switch {
	case len(m.Body) > maxBody:
		return store.Command{}, fmt.Errorf("its body is too large: the size is %d bytes, and MAX_BODY_BYTES is %d", len(m.Body), maxBody)
	case s.Cron != "" && len(s.ID) > maxRecurringID:
		return store.Command{}, fmt.Errorf("the id of a recurring schedule may be at most %d bytes long", maxRecurringID)
	}
	return store.Add(s)
}
