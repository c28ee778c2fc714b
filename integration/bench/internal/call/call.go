// Package call is the RPC rows.
//
// Every contestant sends the same persistent, confirmed request to the same durable queue. Its server decodes the JSON,
// encodes an answer and acknowledges after sending it, and its caller decodes the answer, which must name the request.
package call

import (
	"context"
	"fmt"
	"strings"
	"time"

	"example.com/warren/integration/bench/internal/bare"
	"example.com/warren/integration/bench/internal/measure"
	"example.com/warren/shared/rabbit"
)

const (
	queue   = "rpc_queue"
	timeout = 30 * time.Second // of each call
)

// padding brings a question in JSON to 256 bytes.
var padding = strings.Repeat("x", 256-len(`{"id":"","text":""}`)-len(measure.IDs(1)[0]))

type question struct {
	ID   string `json:"id"`
	Text string `json:"text"`
}

func (question) MessageType() string { return "question" }

type answer struct {
	ID     string `json:"id"`
	Length int    `json:"length"`
}

func (answer) MessageType() string { return "answer" }

// answer is every contestant's handler.
func (q question) answer() answer { return answer{q.ID, len(q.Text)} }

// Driver starts a server on the queue, and returns the way for so many callers to ask it.
type Driver func(ctx context.Context, t *measure.Trial, shape Shape) (Ask, error)

// Ask makes one call. Each caller, numbered from zero, makes one at a time.
type Ask func(ctx context.Context, caller int, q question) (answer, error)

// Shape is how many call at once, and through what.
type Shape struct {
	QueueType rabbit.QueueType
	Callers   int
}

// Work times the calls from the first request to the last answer, and each of them too if there is one caller.
func (s Shape) Work(driver Driver) measure.Work {
	return func(ctx context.Context, t *measure.Trial) error {
		ch, err := bare.Open(t)
		if err != nil {
			return err
		}
		if err := bare.Declare(ch, queue, string(s.QueueType)); err != nil {
			return err
		}
		ask, err := driver(ctx, t, s)
		if err != nil {
			return err
		}
		one := func(caller int, id string) error { return ask.check(ctx, caller, id) }

		warm := measure.WarmUp(t.Count)
		ids := measure.IDs(warm + t.Count)
		if err := measure.Share(s.Callers, ids[:warm], one); err != nil {
			return err
		}
		if s.Callers == 1 {
			return t.TimeEach(t.Count, func(i int) error { return one(0, ids[warm+i]) })
		}
		return t.Time(t.Count, func() error { return measure.Share(s.Callers, ids[warm:], one) })
	}
}

func (ask Ask) check(ctx context.Context, caller int, id string) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	q := question{id, padding}
	got, err := ask(ctx, caller, q)
	if err == nil && got != q.answer() {
		return fmt.Errorf("call %s got the answer %+v", id, got)
	}
	return err
}
