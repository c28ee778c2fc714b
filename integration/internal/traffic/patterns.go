package traffic

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"example.com/warren/integration/internal/program"
)

// sender makes the role of a program that reads lines. Its TIMEOUT outlasts any outage that is worth rehearsing.
func sender(name string, onLine func(program.Line), args ...string) *role {
	settings := program.Settings{"TIMEOUT": "10m"}
	return &role{name: name, command: program.Command{Name: name, Args: append(args, "-"), Settings: settings, OnLine: onLine}}
}

// receiver makes the role of a program that consumes.
func receiver(name, instance string, settings program.Settings, onLine func(program.Line)) *role {
	settings = settings.With(program.Settings{"PREFETCH": "256"})
	return &role{name: name + " " + instance, command: program.Command{Name: name, Settings: settings, OnLine: onLine}}
}

// handled takes a receiver's lines. A message with another's body has not arrived.
func (t *Traffic) handled(f *flow, prefix string) func(program.Line) {
	return func(line program.Line) {
		if line.Body.Order != line.ID {
			t.report(fmt.Errorf("%s: a message arrived with the wrong body: %s", f.pattern, line.Text))
			return
		}
		f.ledger.Handle(prefix + line.ID)
	}
}

func (t *Traffic) workQueue() *flow {
	f := newFlow(WorkQueue)
	f.sender = sender(program.SimpleSend, f.confirmed)
	f.receivers = []*role{
		receiver(program.SimpleReceive, "1", nil, t.handled(f, "")),
		receiver(program.SimpleReceive, "2", nil, t.handled(f, "")),
	}
	f.parked = map[string]string{"orders.parked": ""}
	return f
}

func (t *Traffic) fanout() *flow {
	f := newFlow(Fanout)
	f.sender = sender(program.Publisher, f.confirmed)
	f.entries = func(id string) []string { return []string{"billing/" + id, "shipping/" + id} }
	f.parked = map[string]string{}
	for _, group := range []string{"billing", "shipping"} {
		f.receivers = append(f.receivers, receiver(program.Subscriber, group, program.Settings{"GROUP": group}, t.handled(f, group+"/")))
		f.parked["events."+group+".parked"] = group + "/"
	}
	return f
}

// inTransit holds the codes with which a client honestly says that the broker, not the handler, let a call down.
var inTransit = []string{"timeout", "outcome_unknown", "not_sent", "refused", "unroutable"}

func (t *Traffic) rpc() *flow {
	f := newFlow(RPC)
	// Neighbouring calls ask for different quantities, so a reply that reaches the wrong call has the wrong total.
	f.input = func(id string, n int) program.Input { return program.Quote(id, "tea", 1+n%997) }
	price := 0 // learnt from the first answer
	f.sender = sender(program.RPCClient, func(line program.Line) {
		asked, ok := f.answered(line.ID)
		if ok && slices.Contains(inTransit, line.Error.Code) {
			f.ledger.Fail(line.ID)
			return
		}
		f.ledger.Confirm(line.ID)
		if ok && price == 0 {
			price = line.Body.TotalCents / asked.Body.Quantity
		}
		if !ok || price == 0 || line.Body.TotalCents != price*asked.Body.Quantity {
			t.report(fmt.Errorf("%s: a wrong or unasked answer: %s", RPC, line.Text))
			return
		}
		f.ledger.Handle(line.ID)
	})
	f.sender.command.Settings["TIMEOUT"] = "20s"
	f.receivers = []*role{
		receiver(program.RPCServer, "1", nil, func(program.Line) {}),
		receiver(program.RPCServer, "2", nil, func(program.Line) {}),
	}
	f.finish = func(context.Context) error {
		f.abandon(f.ledger.Confirm) // every call is owed a line, whatever the client's exit status
		return nil
	}
	return f
}

// delay spreads schedules so that, whenever a fault strikes, some are firing and some have long been pending.
func delay(n int) time.Duration {
	if n%20 != 0 {
		return time.Second
	}
	return []time.Duration{24 * time.Hour, 10 * time.Second, time.Minute}[n/20%3]
}

func (t *Traffic) scheduled() *flow {
	const queue = "reminders"
	f := newFlow(Scheduled)
	var distant sync.Map // id to due time, of the schedules with a long delay
	f.input = func(id string, n int) program.Input {
		due := time.Now().Add(delay(n)).Truncate(time.Millisecond)
		if delay(n) > time.Second {
			distant.Store(id, due)
		}
		input := program.Order(id)
		input.To, input.At = queue, due.UTC().Format(time.RFC3339Nano)
		input.Body.Item = input.At
		return input
	}
	f.sender = sender(program.Scheduler, func(line program.Line) {
		if line.Status == "scheduled" || line.Status == "queued" { // one that waits for a scheduler is promised too
			f.confirmed(line)
		}
	}, "add")
	f.sender.name += " add"
	handled := t.handled(f, "")
	f.receivers = []*role{
		receiver(program.Scheduler, "1", nil, func(program.Line) {}),
		receiver(program.Scheduler, "2", nil, func(program.Line) {}),
		receiver(program.SimpleReceive, queue, program.Settings{"QUEUE": queue}, func(line program.Line) {
			if due, err := time.Parse(time.RFC3339, line.Body.Item); err != nil || time.Now().Before(due) {
				t.report(fmt.Errorf("%s: a message arrived before its time: %s", Scheduled, line.Text))
			}
			handled(line)
		}),
	}
	f.parked = map[string]string{queue + ".parked": "", "scheduler.commands.parked": ""}
	f.finish = func(ctx context.Context) error {
		return t.cancel(ctx, f, slices.DeleteFunc(f.ledger.Owed(), func(id string) bool {
			due, ok := distant.Load(id)
			return !ok || time.Now().After(due.(time.Time))
		}))
	}
	return f
}

// cancel settles schedules that are not yet due: the scheduler can cancel only what it has kept. Any other answer
// leaves the message owed.
func (t *Traffic) cancel(ctx context.Context, f *flow, ids []string) error {
	for some := range slices.Chunk(ids, 2000) {
		command := program.Command{Name: program.Scheduler, Args: append([]string{"cancel"}, some...), OnLine: func(line program.Line) {
			if line.Status == "cancelled" {
				f.ledger.Handle(line.ID)
			}
		}}
		if _, err := t.cfg.Programs.Run(ctx, t.connected(command), ""); err != nil {
			return err
		}
	}
	return nil
}
