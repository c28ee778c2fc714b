package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"example.com/warren/shared/jsonl"
	"example.com/warren/shared/message"
	"example.com/warren/shared/schedule"
	"example.com/warren/shared/service"
)

// placement says when and where to deliver, as flags or as fields of a line.
type placement struct {
	In       string `json:"in" help:"Deliver after this long, such as 30s or 48h." placeholder:"30s"`
	At       string `json:"at" help:"Deliver at this RFC 3339 time, such as 2030-01-31T09:00:00Z." placeholder:"TIME"`
	Cron     string `json:"cron" help:"Deliver again and again: '30 2 * * *' or '@every 10s'." placeholder:"SPEC"`
	Zone     string `json:"tz" name:"tz" help:"The IANA zone of --cron; by default UTC." placeholder:"ZONE"`
	Exchange string `json:"exchange" help:"The exchange to deliver to; by default the one that routes by queue name." placeholder:"X"`
	To       string `json:"to" help:"The routing key, which on the default exchange is the queue." placeholder:"KEY"`
}

type addCommand struct {
	File  string    `arg:"" optional:"" help:"JSON Lines to schedule, or - for standard input. The flags for time and place fill in what a line leaves out."`
	Place placement `embed:""`
	ID    string    `help:"Names the schedule and its message, and replaces a pending one of that name."`
	Type  string    `help:"The message's type." placeholder:"T"`
	Body  string    `help:"The message's body." placeholder:"JSON"`
}

func (c *addCommand) Run(ctx context.Context, env *environment) error {
	if c.File != "" {
		return c.addLines(ctx, env)
	}
	if c.Type == "" || !json.Valid([]byte(c.Body)) {
		return service.Usagef("add needs a FILE, or else --type and a --body that is JSON; see `scheduler add --help`")
	}
	m := message.Message{ID: c.ID, Type: c.Type, ContentType: message.JSON, Body: []byte(c.Body)}
	s, err := c.Place.schedule(env.Message(jsonl.Line{Message: m}))
	if err != nil {
		return service.Usagef("%w; see `scheduler add --help`", err)
	}
	s.CommandID = message.NewID() // each run is a new command, so that it replaces the last
	return env.send(ctx, schedule.Scheduled, func(_ context.Context, send func(schedule.Command)) { send(s) })
}

func (c *addCommand) addLines(ctx context.Context, env *environment) error {
	if c.ID != "" || c.Type != "" || c.Body != "" {
		return service.Usagef("each line of a FILE has its own id, type and body, so leave out those flags")
	}
	lines, err := jsonl.Open([]string{c.File})
	if err != nil {
		return err
	}
	err = env.send(ctx, schedule.Scheduled, func(ctx context.Context, send func(schedule.Command)) {
		for line := range lines.Lines(ctx) {
			if s, err := c.fromLine(line.Text, env.Message(line)); err != nil {
				lines.Fail(line.Number, err)
			} else {
				send(s)
			}
		}
	})
	return errors.Join(err, lines.Err())
}

// fromLine keeps the line's id as the command's, so that running a file twice schedules nothing twice.
func (c *addCommand) fromLine(text []byte, m message.Message) (schedule.Schedule, error) {
	var line struct {
		placement
		Schedule string `json:"schedule"`
	}
	if err := json.Unmarshal(text, &line); err != nil {
		return schedule.Schedule{}, fmt.Errorf(`its in, at, cron, tz, exchange, to and schedule must be strings, as in "in":"30s": %w`, err)
	}
	p, flags := line.placement, c.Place
	if p.In+p.At+p.Cron == "" {
		p.In, p.At, p.Cron = flags.In, flags.At, flags.Cron
	}
	p.Zone, p.Exchange, p.To = cmp.Or(p.Zone, flags.Zone), cmp.Or(p.Exchange, flags.Exchange), cmp.Or(p.To, flags.To)
	s, err := p.schedule(m)
	s.ID = line.Schedule
	return s, err
}

func (p placement) schedule(m message.Message) (s schedule.Schedule, err error) {
	m.Key = p.To
	s = schedule.Schedule{Cron: p.Cron, Zone: p.Zone, Exchange: p.Exchange, Message: m}
	switch when := cmp.Or(p.In, p.At, p.Cron); {
	case when == "" || when != p.In+p.At+p.Cron:
		return s, errors.New(`give exactly one of "in", "at" and "cron"`)
	case p.To == "" && p.Exchange == "":
		return s, errors.New(`give "to", the queue or routing key to deliver to`)
	case p.In != "":
		if s.In, err = time.ParseDuration(p.In); err != nil {
			return s, fmt.Errorf(`"in" is %.60q, not a duration such as 500ms, 30s or 48h`, p.In)
		}
	case p.At != "":
		if s.At, err = time.Parse(time.RFC3339, p.At); err != nil {
			return s, fmt.Errorf(`"at" is %.60q, not an RFC 3339 time with its offset, such as 2030-01-31T09:00:00Z`, p.At)
		}
	}
	return s, nil
}
