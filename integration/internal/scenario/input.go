package scenario

import (
	"context"
	"errors"
	"net"
	"strings"

	"example.com/warren/integration/internal/program"
)

var input = []Scenario{
	{Name: "input/CRLF, a byte-order mark, blank and long lines are ordinary", play: eachPair(untidyFile)},
	{Name: "input/a malformed line is named, and the others are sent", play: eachPair(malformedLines)},
	{Name: "input/a missing file is named", play: eachPair(missingFile)},
	{Name: "input/a wrong setting is named, with exit status 2", play: wrongSettings},
	{Name: "input/--help lists the settings and no password", play: help},
	{Name: "input/with no broker, senders give up and receivers keep trying", play: unreachable},
	{Name: "input/a wrong password ends a program", play: refused(program.Settings{"AMQP_PASSWORD": secret}, "password"), Disruptive: true},
	{Name: "input/a missing vhost ends a program", play: refused(program.Settings{"AMQP_VHOST": "no-such-vhost"}, "no-such-vhost"), Disruptive: true},
}

// pair is a sender, its receiver, and a maker of lines that suit them.
type pair struct {
	sender, receiver string
	line             func(id string) program.Input
}

var pairs = []pair{
	{program.SimpleSend, program.SimpleReceive, program.Order},
	{program.Publisher, program.Subscriber, program.Order},
	{program.RPCClient, program.RPCServer, func(id string) program.Input { return program.Quote(id, "tea", 1) }},
}

// secret is a password that must never be printed.
const secret = "s3cr3t-hunter2"

func eachPair(play func(context.Context, *Env, pair)) func(context.Context, *Env) error {
	return func(ctx context.Context, e *Env) error {
		for _, pair := range pairs {
			play(ctx, e, pair)
		}
		return e.err
	}
}

// sendFile runs a pair on a file, of which the good lines, and only they, must get through. It returns the sender.
func sendFile(ctx context.Context, e *Env, pair pair, text string, good []program.Input, status int) *program.Process {
	receiver := e.serve(ctx, pair.receiver, nil)
	sender := e.start(ctx, pair.sender, nil, e.file("lines.jsonl", text))
	sent := e.finish(ctx, sender, status)
	var succeeded []program.Line
	for _, line := range sent {
		if line.Type != "" {
			succeeded = append(succeeded, line)
		}
	}
	e.sameIDs(pair.sender+" reported", succeeded, good)
	if pair.receiver != program.RPCServer { // a server's output is the replies, which the client has just printed
		e.account(ctx, succeeded, receiver)
		e.intact(pair.receiver+" got", e.stop(ctx, receiver), good)
	}
	return sender
}

func untidyFile(ctx context.Context, e *Env, pair pair) {
	good := []program.Input{pair.line("first"), pair.line("long"), pair.line("größe-茶"), pair.line("unterminated")}
	good[1].Body.Item = strings.Repeat("tea ", 1<<18)
	text := "\uFEFF" + program.Text(good[0]) + "\n \t\n" + program.Text(good[1:]...)
	sendFile(ctx, e, pair, strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\r\n"), good, 0)
}

func malformedLines(ctx context.Context, e *Env, pair pair) {
	good := []program.Input{pair.line("first"), pair.line("middle"), pair.line("last")}
	text := program.Text(good[0]) +
		"\n" +
		`{"type":"order.placed","body":{` + "\n" +
		program.Text(good[1]) +
		"tea, please\n" +
		`{"id":"no-type","body":{}}` + "\n" +
		program.Text(good[2])
	e.logs(ctx, sendFile(ctx, e, pair, text, good, 1), "line 3", "line 5", "line 6")
}

func missingFile(ctx context.Context, e *Env, pair pair) {
	sender := e.start(ctx, pair.sender, nil, "no-such-file.jsonl")
	e.finish(ctx, sender, 2)
	e.logs(ctx, sender, "no-such-file.jsonl")
}

// discreet requires that a program which has ended printed no password.
func discreet(e *Env, p *program.Process) {
	e.step(func() error {
		output := p.Log()
		for _, line := range p.Lines() {
			output += line.Text
		}
		if strings.Contains(output, secret) {
			return p.Explain(errors.New("it printed the password"))
		}
		return nil
	})
}

func wrongSettings(ctx context.Context, e *Env) error {
	address, release, err := deadAddress() // a wrong setting needs no broker to be found
	if err != nil {
		return err
	}
	defer release()
	nowhere := program.Settings{"AMQP_URL": "amqp://guest:" + secret + "@" + address + "/"}
	for _, wrong := range []struct{ program, setting, value string }{
		{program.SimpleSend, "AMQP_URL", "http://guest:" + secret + "@" + address},
		{program.SimpleSend, "TIMEOUT", "30"},
		{program.SimpleSend, "QUEUE_TYPE", "fast"},
		{program.SimpleSend, "HEADERS", "no-value"},
		{program.SimpleReceive, "WORKERS", "0"},
		{program.SimpleReceive, "PREFETCH", "lots"},
		{program.SimpleReceive, "RETRY_DELAYS", "1s,soon"},
		{program.Publisher, "EXCHANGE_KIND", "broadcast"},
		{program.Publisher, "LIFETIME", "-1s"},
		{program.Subscriber, "AMQP_PORT", "99999"},
		{program.RPCClient, "AMQP_URL", "amqp://guest:" + secret + "#?@" + address},
		{program.RPCServer, "DECLARE", "perhaps"},
		{program.Scheduler, "GRACE_PERIOD", "long"},
	} {
		p := e.start(ctx, wrong.program, nowhere.With(program.Settings{wrong.setting: wrong.value}))
		e.finish(ctx, p, 2)
		e.logs(ctx, p, wrong.setting)
		discreet(e, p)
	}
	return e.err
}

func help(ctx context.Context, e *Env) error {
	for _, pair := range pairs {
		for _, name := range []string{pair.sender, pair.receiver} {
			p := e.start(ctx, name, program.Settings{"AMQP_PASSWORD": secret}, "--help")
			var text strings.Builder
			for _, line := range e.finish(ctx, p, 0) {
				text.WriteString(line.Text)
			}
			e.require(strings.Contains(text.String(), "AMQP_URL"), "%s --help does not list AMQP_URL", name)
			discreet(e, p)
		}
	}
	return e.err
}

func unreachable(ctx context.Context, e *Env) error {
	address, release, err := deadAddress()
	if err != nil {
		return err
	}
	defer release()
	settings := program.Settings{"AMQP_URL": "amqp://guest:" + secret + "@" + address + "/", "TIMEOUT": "500ms"}
	for _, pair := range pairs {
		receiver, sender := e.start(ctx, pair.receiver, settings), e.start(ctx, pair.sender, settings)
		e.require(!hasType(e.finish(ctx, sender, 1), "order.placed"), "%s confirmed a message with no broker", pair.sender)
		e.logs(ctx, sender, address)
		e.logs(ctx, receiver, address)
		e.stop(ctx, receiver)
		discreet(e, sender)
		discreet(e, receiver)
	}
	return e.err
}

// deadAddress returns a loopback address that refuses connections. It is the near end of a connection to ourselves,
// so that no other program can start listening on it before release.
func deadAddress() (address string, release func(), err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", nil, err
	}
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}}
	conn, err := dialer.Dial("tcp", listener.Addr().String())
	if err != nil {
		return "", nil, errors.Join(err, listener.Close())
	}
	return conn.LocalAddr().String(), func() { _, _ = conn.Close(), listener.Close() }, nil
}

// refused returns a scenario in which the broker refuses a login that no retry can mend.
func refused(settings program.Settings, cause string) func(context.Context, *Env) error {
	return func(ctx context.Context, e *Env) error {
		for _, p := range []*program.Process{e.start(ctx, program.SimpleSend, settings), e.start(ctx, program.SimpleReceive, settings)} {
			e.finish(ctx, p, 1)
			e.logs(ctx, p, cause)
			discreet(e, p)
		}
		return e.err
	}
}
