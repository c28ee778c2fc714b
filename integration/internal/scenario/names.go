package scenario

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/warren/integration/internal/direct"
	"example.com/warren/integration/internal/program"
)

// retryDelays are short, so that a message gets its three attempts in a moment.
const retryDelays = "100ms,200ms"

func (e *Env) orders() string    { return e.Prefix + "orders" }
func (e *Env) events() string    { return e.Prefix + "events" }
func (e *Env) rpcQueue() string  { return e.Prefix + "rpc_queue" }
func (e *Env) scheduler() string { return e.Prefix + "scheduler" }

// settings points a program at the target, and notes what it may declare there.
func (e *Env) settings(name string, extra program.Settings) program.Settings {
	var names program.Settings
	switch name {
	case program.SimpleSend, program.SimpleReceive:
		names = program.Settings{"QUEUE": e.orders()}
		e.uses(e.orders())
	case program.Publisher, program.Subscriber:
		names = program.Settings{"EXCHANGE": e.events()}
		if group := extra["GROUP"]; group != "" {
			e.uses(e.events() + "." + group)
		}
	case program.RPCClient, program.RPCServer:
		names = program.Settings{"QUEUE": e.rpcQueue()}
		e.uses(e.rpcQueue())
	case program.Scheduler:
		names = program.Settings{"SCHEDULER_NAME": e.scheduler()}
		e.uses(e.scheduler() + ".commands")
	}
	if e.Prefix == "" {
		names = nil // so that the defaults are tested too
	}
	return program.Settings{"AMQP_URL": e.URL, "RETRY_DELAYS": retryDelays}.With(names).With(extra)
}

func (e *Env) uses(queue string) {
	if !slices.Contains(e.queues, queue) {
		e.queues = append(e.queues, queue)
	}
}

func (e *Env) disconnect() {
	if e.hangUp() {
		e.conn.Close()
	}
}

// tidy kills the programs first, since a running one would declare its queues again.
func (e *Env) tidy(cutShort bool) error {
	for _, p := range e.processes {
		p.Kill()
	}
	err := e.removeDir()
	if e.Prefix == "" {
		return err
	}
	if cutShort {
		time.Sleep(time.Second) // the broker may still be making a queue for a program that was just killed
	}
	if failure := e.removeObjects(); failure != nil {
		err = errors.Join(err, fmt.Errorf("removing the queues and exchanges whose names begin %q: %w", e.Prefix, failure))
	}
	return err
}

// removeObjects deletes by name, since AMQP cannot list. Deleting what does not exist is no error.
func (e *Env) removeObjects() error {
	conn, err := direct.Dial(e.URL) // the scenario's own connection ends with its context
	if err != nil {
		return err
	}
	defer conn.Close()
	return conn.Do(func(ch *amqp.Channel) error {
		for _, queue := range e.queues {
			names := []string{queue, queue + ".parked"}
			for delay := range strings.SplitSeq(retryDelays, ",") {
				names = append(names, queue+".retry."+delay)
			}
			for _, name := range names {
				if _, err := ch.QueueDelete(name, false, false, false); err != nil {
					return err
				}
			}
		}
		for _, exchange := range []string{e.events(), e.scheduler(), e.scheduler() + ".owner"} {
			if err := ch.ExchangeDelete(exchange, false, false); err != nil {
				return err
			}
		}
		return nil
	})
}
