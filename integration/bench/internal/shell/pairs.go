package shell

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"

	"example.com/warren/integration/bench/internal/measure"
	"example.com/warren/integration/bench/internal/stream"
	"example.com/warren/integration/internal/program"
)

// Defaults returns a program's workers and prefetch, as its --help gives them.
func Defaults(ctx context.Context, programs *program.Catalog, name string) (measure.Settings, error) {
	p, err := programs.Run(ctx, program.Command{Name: name, Args: []string{"--help"}}, "")
	if err != nil {
		return nil, err
	}
	settings := measure.Settings{}
	setting := regexp.MustCompile(`^\s*(WORKERS|PREFETCH)\s.*\(default (\d+)\)`)
	for _, line := range p.Lines() {
		if found := setting.FindStringSubmatch(line.Text); found != nil {
			settings[strings.ToLower(found[1])], _ = strconv.Atoi(found[2]) // they are digits
		}
	}
	if len(settings) != 2 {
		return nil, fmt.Errorf("%s --help does not give the defaults of WORKERS and PREFETCH", name)
	}
	return settings, nil
}

// orderFields are the fields of a line, after its id, for an order of a size.
func orderFields(size int) string {
	return fmt.Sprintf(`"type":%q,"body":%s`, stream.OrderType, stream.Order(size))
}

// lines returns a line for each id, all with the same further fields.
func lines(ids []string, fields string) string {
	var text strings.Builder
	for _, id := range ids {
		fmt.Fprintf(&text, "{\"id\":%q,%s}\n", id, fields)
	}
	return text.String()
}

// input writes lines to a file, and returns its path.
func input(t *measure.Trial, ids []string, fields string) (string, error) {
	file, err := os.CreateTemp(t.Dir, "input")
	if err != nil {
		return "", err
	}
	_, err = file.WriteString(lines(ids, fields))
	return file.Name(), errors.Join(err, file.Close())
}

// Pair is a sender and a receiver.
type Pair struct {
	Sender, Receiver string
	Size             int // of each order, in bytes
	Receiving        program.Settings
}

// Work times orders from a file through the sender, its start-up included, until the receiver has printed them.
func (p Pair) Work(ctx context.Context, t *measure.Trial) error {
	if _, err := t.Programs.Path(p.Sender); err != nil { // builds it, which must not be timed
		return err
	}
	file, err := input(t, measure.IDs(t.Count), orderFields(p.Size))
	if err != nil {
		return err
	}
	receiving, err := Serve(ctx, t, p.Receiving, p.Receiver)
	if err != nil {
		return err
	}
	var sending *Process
	err = t.Time(t.Count, func() (err error) {
		if sending, err = run(ctx, t, p.Sender, file); err != nil {
			return err
		}
		return receiving.awaitLines(ctx, t.Count)
	})
	if err != nil {
		return err
	}
	return errors.Join(sending.printed(t.Count), receiving.Stop(ctx), receiving.printed(t.Count))
}

// Quotes times a file of requests through rpc-client and rpc-server.
func Quotes(ctx context.Context, t *measure.Trial) error {
	file, err := input(t, measure.IDs(t.Count), `"type":"quote.request","body":{"item":"tea","quantity":2}`)
	if err != nil {
		return err
	}
	if _, err := Serve(ctx, t, nil, program.RPCServer); err != nil {
		return err
	}
	return timeListing(ctx, t, program.RPCClient, file)
}

// timeListing times a command that must print a line for each of the trial's messages.
func timeListing(ctx context.Context, t *measure.Trial, name string, args ...string) error {
	if _, err := t.Programs.Path(name); err != nil { // builds it, which must not be timed
		return err
	}
	var p *Process
	err := t.Time(t.Count, func() (err error) {
		p, err = run(ctx, t, name, args...)
		return err
	})
	if err != nil {
		return err
	}
	return p.printed(t.Count)
}
