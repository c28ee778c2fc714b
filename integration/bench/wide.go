package main

import (
	"context"
	"fmt"
	"strings"

	"example.com/warren/integration/bench/internal/measure"
	"example.com/warren/integration/bench/internal/shell"
	"example.com/warren/integration/internal/program"
	"example.com/warren/shared/message"
	"example.com/warren/shared/sample"
)

// wideRows time Warren's other interfaces, with default settings, on an input and on one ten times its size.
func wideRows() []measure.Row {
	events := shell.Pair{Sender: program.Publisher, Receiver: program.Subscriber, Size: 256}
	group := events
	group.Receiving = program.Settings{"GROUP": "billing"}
	orders := func(size int) measure.Work {
		return shell.Pair{Sender: program.SimpleSend, Receiver: program.SimpleReceive, Size: size}.Work
	}
	tracked := shell.Pair{Sender: program.SimpleSend, Receiver: "simple-receive/tracked", Size: 256}
	polling := tracked
	polling.Receiving = program.Settings{"POLL_INTERVAL": "1ms", "POLL_BATCH": "100"}
	const untilPrinted, untilExit = "From the sender's start until the receiver has printed everything.", "From the command's start to its exit."
	recovery := byCount("recovery", "Recovery after a broker restart", 1_000, shell.Recovery,
		"The broker stops under simple-send and simple-receive, and orders pile up. From its return until all are printed.")
	recovery.MaxRounds = 2

	return []measure.Row{
		byCount("pubsub", "pubsub-publisher to a subscriber", 2_000, events.Work, untilPrinted),
		byCount("pubsub-group", "pubsub-publisher to a group", 2_000, group.Work, untilPrinted),
		byCount("rpc-client", "rpc-client to rpc-server", 1_000, shell.Quotes, untilExit),
		bySize("large-lines", "Lines of 400 KB and 4 MB, file to stdout", 20, 400_000, orders, untilPrinted),
		byCount("scheduler-add", "scheduler add, on SQLite", 2_000, shell.SchedulerAdd, untilExit),
		byCount("scheduler-list", "scheduler list, on SQLite", 2_000, shell.SchedulerList, untilExit),
		byCount("parked-list", "warren parked list", 2_000, shell.Parked("list"), untilExit),
		byCount("parked-replay", "warren parked replay", 2_000, shell.Parked("replay"), untilExit),
		byCount("registry", "simple-send to tracked, on SQLite", 500, tracked.Work, untilPrinted),
		byCount("polling", "simple-send to tracked, polling for 100 at a time", 500, polling.Work, untilPrinted),
		codec("JSON", message.JSON, order), codec("XML", message.XML, order),
		codec("text", message.Text, func(text string) note { return note(text) }),
		byCount("start-up", "Start-up of simple-receive", 1_000, shell.StartUp,
			"From its start until it logs ready, with 1,000 or 10,000 orders waiting and its retry queues yet to be declared."),
		recovery,
	}
}

// byCount is a row whose larger trial has ten times the messages.
func byCount(name, title string, count int, work measure.Work, method string) measure.Row {
	return measure.Row{
		Name: name, Title: title, Method: method, Count: count, MaxRounds: 3, Charted: []measure.Metric{measure.Elapsed},
		Contestants: []measure.Contestant{
			{Name: "small", Role: measure.Warren, Work: work},
			{Name: "tenfold", Role: measure.Warren, Work: work, Count: 10 * count},
		},
		// Time may grow as the input does, with some room for noise.
		Targets: []measure.Target{{Subject: "tenfold", Metric: measure.Elapsed, Bound: 12, Against: []string{"small"}}},
	}
}

// bySize is a row whose larger trial has as many messages, of ten times the size.
func bySize(name, title string, count, size int, work func(size int) measure.Work, method string) measure.Row {
	row := byCount(name, title, count, work(size), method)
	row.Contestants[1].Work, row.Contestants[1].Count = work(10*size), count
	return row
}

type note string

func (note) MessageType() string { return "note" }

func order(text string) sample.OrderPlaced {
	return sample.OrderPlaced{Order: "A-1", Item: text, Quantity: 1}
}

// codec is the row for a content type, whose bodies wrap makes around some text.
func codec[T interface {
	message.Body
	comparable
}](name, contentType string, wrap func(text string) T) measure.Row {
	work := func(size int) measure.Work {
		const phrase = "thé & <coffee>, "
		body := wrap(strings.Repeat(phrase, size/len(phrase)))
		return func(_ context.Context, t *measure.Trial) error {
			return t.TimeEach(t.Count, func(int) error {
				m, err := message.NewAs(contentType, body)
				if err != nil {
					return err
				}
				back, err := message.Decode[T](m)
				if err == nil && back != body {
					return fmt.Errorf("%s did not give back the body that it was given", name)
				}
				return err
			})
		}
	}
	return bySize("codec-"+strings.ToLower(name), "The "+name+" codec, 1 KB and 10 KB", 1_000, 1_000, work,
		"Each body is encoded with message.NewAs and read with message.Decode. Its text needs escaping.")
}
