package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"example.com/warren/integration/internal/parked"
	"example.com/warren/shared/jsonl"
	"example.com/warren/shared/message"
	"example.com/warren/shared/rabbit"
	"example.com/warren/shared/service"
)

type parkedCommand struct {
	List   listCommand   `cmd:"" help:"Print each parked message with its reason, and leave it where it is."`
	Replay replayCommand `cmd:"" help:"Send parked messages back to their queue with a fresh attempt count."`
}

// selection is what both commands take.
type selection struct {
	Queue  string   `arg:"" help:"The work queue, such as orders or events.billing."`
	ID     []string `name:"id" sep:"none" help:"Only the message with this id; may be repeated."`
	Type   string   `help:"Only messages of this type."`
	Reason string   `placeholder:"TEXT" help:"Only messages whose reason contains this text."`
	Limit  *int     `placeholder:"N" help:"Only the oldest N of those."`
}

// Help adds to --help.
func (selection) Help() string {
	return "The broker is named as it is for the programs: by AMQP_URL, or by AMQP_HOST, AMQP_PORT, AMQP_USER, " +
		"AMQP_PASSWORD and AMQP_VHOST. TIMEOUT (30s) bounds each wait for it."
}

// Validate is called by kong. An empty filter, as an unset shell variable gives, must not come to mean "all".
func (s selection) Validate(command *kong.Context) error {
	for _, path := range command.Path {
		if path.Flag != nil && command.FlagValue(path.Flag) == "" {
			return fmt.Errorf("--%s is empty", path.Flag.Name)
		}
	}
	if s.Limit != nil && *s.Limit < 1 {
		return errors.New("--limit must be at least 1")
	}
	if len(s.Queue) > 248 {
		return errors.New("a queue's name is at most 255 bytes, with .parked")
	}
	return nil
}

func (s selection) filter() parked.Filter {
	filter := parked.Filter{IDs: s.ID, Type: s.Type, Reason: s.Reason}
	if s.Limit != nil {
		filter.Limit = *s.Limit
	}
	return filter
}

type parkedSettings struct {
	rabbit.Config
	Timeout time.Duration `envconfig:"TIMEOUT" default:"30s" min:"1ms"`
}

// visitor walks a parked queue, calls show for each message that it takes up, and returns how many the queue held.
type visitor func(queue parked.Queue, show func(message.Message) error) (int, error)

// run connects, prints the line for each message that visit takes up, and sums up with the verb.
func (s selection) run(ctx context.Context, verb string, line func(message.Message) parkedLine, visit visitor) error {
	var settings parkedSettings
	if err := service.Load(&settings); err != nil {
		return withStatus(exitUsage, err)
	}
	client := rabbit.New(settings.Config)
	defer client.Close()
	if err := (jsonl.Sending{Timeout: settings.Timeout}).Await(ctx, client.Connect); err != nil {
		return err
	}

	queue := parked.Queue{
		Client: client, Work: strings.TrimSuffix(s.Queue, ".parked"),
		Trusted: settings.Declare == rabbit.DeclareNothing, Timeout: settings.Timeout,
	}
	out, count, missing := jsonl.NewOutput(os.Stdout), 0, slices.Clone(s.ID)
	total, err := visit(queue, func(m message.Message) error {
		count++
		missing = slices.DeleteFunc(missing, func(id string) bool { return id == m.ID })
		return out.Print(line(m))
	})
	if err == nil || count > 0 {
		fmt.Fprintf(os.Stderr, "%s %d of %d parked messages\n", verb, count, total)
	}
	if err == nil && len(missing) > 0 {
		return fmt.Errorf("not %s, since no selected message has the id: %s", verb, strings.Join(missing, ", "))
	}
	return err
}

type parkedLine struct {
	ID      string          `json:"id"`
	Type    string          `json:"type"`
	Attempt int             `json:"attempt,omitempty"`
	Reason  string          `json:"reason,omitempty"`
	Body    json.RawMessage `json:"body,omitempty"`
}

type listCommand struct{ selection }

// Run lists.
func (c *listCommand) Run(ctx context.Context) error {
	line := func(m message.Message) parkedLine {
		return parkedLine{m.ID, m.Type, m.Attempt, parked.Reason(m), jsonl.Body(m)}
	}
	return c.run(ctx, "listed", line, func(queue parked.Queue, show func(message.Message) error) (int, error) {
		return queue.List(ctx, c.filter(), show)
	})
}

type replayCommand struct{ selection }

// Run replays.
func (c *replayCommand) Run(ctx context.Context) error {
	line := func(m message.Message) parkedLine { return parkedLine{ID: m.ID, Type: m.Type} }
	return c.run(ctx, "replayed", line, func(queue parked.Queue, show func(message.Message) error) (int, error) {
		return queue.Replay(ctx, c.filter(), show)
	})
}
