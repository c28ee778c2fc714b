// Package testenv gives a test package one broker and one build of the programs, and each test a vhost of its own.
//
//	func TestMain(m *testing.M) { testenv.Main(m, brokertest.Options{}) }
//
//	func TestSomething(t *testing.T) {
//		vhost := testenv.NewVhost(t)
//		receiver := vhost.Serve(t, program.SimpleReceive, nil)
//		...
package testenv

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/warren/integration/brokertest"
	"example.com/warren/integration/internal/direct"
	"example.com/warren/integration/internal/program"
)

// patience is how long one test may wait in all. It is generous, because CI machines are often overloaded.
const patience = 5 * time.Minute

var (
	programs *program.Catalog
	broker   func() (*brokertest.Broker, error)
)

// Main runs the package's tests and then removes what they shared. The broker starts when a test first asks for it.
func Main(m *testing.M, options brokertest.Options) {
	if err := run(m, options); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M, options brokertest.Options) (err error) {
	dir, remove, err := brokertest.TempDir()
	if err != nil {
		return fmt.Errorf("making a folder for the programs: %w", err)
	}
	defer func() { err = errors.Join(err, remove()) }()
	if programs, err = program.Source(dir); err != nil {
		return err
	}
	var started *brokertest.Broker
	broker = sync.OnceValues(func() (_ *brokertest.Broker, err error) {
		started, err = brokertest.Start(context.Background(), options)
		return started, err
	})
	defer func() { err = errors.Join(err, closePostgres()) }()
	m.Run() // its status becomes the exit status when TestMain returns
	if started != nil {
		return started.Close()
	}
	return nil
}

// Must ends the test if err is not nil.
func Must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// Context returns a context that ends with the test, or when a wait has plainly failed.
func Context(tb testing.TB) context.Context {
	ctx, cancel := context.WithTimeoutCause(tb.Context(), patience, fmt.Errorf("gave up after %v", patience))
	tb.Cleanup(cancel)
	return ctx
}

// Programs returns the package's programs, each of which is built when it is first used.
func Programs() *program.Catalog { return programs }

// Broker returns the package's broker. A test that stops or alarms it must not be parallel.
func Broker(tb testing.TB) *brokertest.Broker {
	tb.Helper()
	b, err := broker()
	Must(tb, err)
	return b
}

// Vhost is one test's part of the package's broker.
type Vhost struct {
	Name   string
	URL    string // every node, as AMQP_URL takes them
	Broker *brokertest.Broker
	dir    string
}

// NewVhost returns an empty vhost that is deleted when the test ends.
func NewVhost(tb testing.TB) *Vhost {
	tb.Helper()
	b := Broker(tb)
	name, err := b.NewVhost(Context(tb))
	Must(tb, err)
	tb.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		if err := b.DeleteVhost(ctx, name); err != nil {
			tb.Logf("the vhost stays until the broker goes: %v", err)
		}
	})
	return &Vhost{Name: name, URL: strings.Join(b.URLs(name), ","), Broker: b, dir: tb.TempDir()}
}

// CloseConnections has the broker close every connection to the vhost.
func (v *Vhost) CloseConnections(ctx context.Context) error {
	return v.Broker.CloseConnections(ctx, v.Name)
}

// Dial returns a bare AMQP connection that is closed when the test ends.
func (v *Vhost) Dial(tb testing.TB) *direct.Conn {
	tb.Helper()
	conn, err := direct.Dial(v.URL)
	Must(tb, err)
	tb.Cleanup(conn.Close)
	return conn
}

// Start starts a program on the vhost, in a temporary folder that the vhost's programs share. It is killed when the test ends.
func (v *Vhost) Start(tb testing.TB, name string, settings program.Settings, args ...string) *program.Process {
	tb.Helper()
	settings = program.Settings{"AMQP_URL": v.URL}.With(settings)
	p, err := programs.Start(tb.Context(), program.Command{Name: name, Args: args, Settings: settings, Dir: v.dir})
	Must(tb, err)
	tb.Cleanup(p.Kill)
	return p
}

// Serve starts a program that consumes, and waits until it does.
func (v *Vhost) Serve(tb testing.TB, name string, settings program.Settings, args ...string) *program.Process {
	tb.Helper()
	p := v.Start(tb, name, settings, args...)
	Must(tb, p.AwaitReady(Context(tb)))
	return p
}

// Send pipes inputs through a sender, which must succeed, and returns its output.
func (v *Vhost) Send(tb testing.TB, name string, settings program.Settings, inputs ...program.Input) []program.Line {
	tb.Helper()
	p := v.Start(tb, name, settings, "-")
	Must(tb, p.Send(inputs...))
	p.CloseInput()
	Must(tb, p.Wait(Context(tb), 0))
	return p.Lines()
}
