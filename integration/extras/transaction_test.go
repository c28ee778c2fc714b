package extras_test

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"testing"
	"time"

	"example.com/warren/integration/brokertest"
	"example.com/warren/integration/internal/program"
	"example.com/warren/shared/extras/transaction"
	"example.com/warren/shared/message"
	"example.com/warren/shared/rabbit"
)

var billing = rabbit.ToQueue(rabbit.Queue{Name: "billing"})

func TestTheExampleDeliversBothMessagesOrNeither(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.Serve(t, "shared/extras/transaction/example", nil)
	failing := program.Order("failing")
	failing.Body.FailAttempts = 9
	s.Send(t, program.SimpleSend, nil, failing, program.Order("good"))
	if id, _ := s.parked(); id != "failing" {
		t.Errorf("parked %s", id)
	}
	for _, queue := range []string{"billing", "shipping"} {
		must(t, s.bare.AwaitDepth(s.ctx, queue, 1))
		s.expectIn(queue, "good."+queue)
	}
}

func TestNothingIsDeliveredBeforeCommitOrAfterRollback(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	must(t, s.client.Declare(s.ctx, billing))
	kept, dropped := transaction.Begin(s.client), transaction.Begin(s.client)
	must(t, errors.Join(kept.Publish(billing, order("a")), dropped.Publish(billing, order("b")), kept.Publish(billing, order("c"))))
	s.expectIn("billing")
	dropped.Rollback()
	must(t, kept.Commit(s.ctx))
	for _, err := range []error{dropped.Commit(s.ctx), kept.Commit(s.ctx), kept.Publish(billing, order("d"))} {
		if !errors.Is(err, transaction.ErrDone) {
			t.Errorf("after the end: got %v", err)
		}
	}
	s.expectIn("billing", "a", "c")
}

// These are the rows of the table in docs/toolkit.md.
func TestWhatOneBadMessageDoesToTheOthers(t *testing.T) {
	t.Parallel()
	full := rabbit.Queue{Name: "full", Type: rabbit.Classic, Args: message.Headers{"x-max-length": 0, "x-overflow": "reject-publish"}}
	for name, c := range map[string]struct {
		route   rabbit.Route
		bad     message.Message
		want    error
		partial bool
	}{
		"no queue":         {route: rabbit.Route{Key: "nowhere"}, want: message.ErrUnroutable, partial: true},
		"a full queue":     {route: rabbit.ToQueue(full), want: message.ErrRefused, partial: true},
		"no exchange":      {route: rabbit.Route{Exchange: rabbit.Exchange{Name: "nowhere"}}, want: message.ErrUnroutable},
		"another's login":  {route: billing, bad: message.Message{UserID: "somebody"}, want: message.ErrRefused},
		"too large a body": {route: billing, bad: message.Message{Body: make([]byte, 129<<20)}, want: message.ErrTooLarge},
		"too many headers": {route: billing, bad: message.Message{Headers: message.Headers{"a": make([]byte, 1<<20)}}, want: message.ErrTooLarge},
		"too long an id":   {route: billing, bad: message.Message{ID: strings.Repeat("a", 256)}, want: message.ErrInvalid},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newShop(t)
			must(t, s.client.Declare(s.ctx, billing))
			tx := transaction.Begin(s.client)
			must(t, tx.Publish(billing, order("good")))
			_ = tx.Publish(c.route, c.bad) // Commit must fail even if this is ignored
			if err := tx.Commit(s.ctx); !errors.Is(err, c.want) || errors.Is(err, transaction.ErrPartial) != c.partial {
				t.Errorf("got %v, want %v", err, c.want)
			}
			if c.partial {
				s.expectIn("billing", "good")
			} else {
				s.expectIn("billing")
			}
		})
	}
}

func TestAnInputWhoseOutputIsReturnedIsKept(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.publish(order("input"))
	s.serve(s.subscribe(1), message.HandlerFunc(func(ctx context.Context, _ message.Message) error {
		tx := transaction.Begin(s.client)
		return errors.Join(tx.Publish(rabbit.Route{Key: "nowhere"}, order("output")), tx.Commit(ctx))
	}), 1)
	if id, reason := s.parked(); id != "input" || !strings.Contains(reason, `"nowhere"`) {
		t.Errorf("parked %s: %s", id, reason)
	}
}

func TestACommitReturnsByItsDeadlineWhileTheBrokerIsSilent(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	address, err := url.Parse(s.URL)
	must(t, err)
	network, err := brokertest.NewProxy(address.Host)
	must(t, err)
	client := rabbit.New(rabbit.Config{URL: network.URL(s.Name)})
	defer client.Close()
	defer network.Close()
	must(t, client.Declare(s.ctx, billing))
	must(t, network.Silence())

	tx := transaction.Begin(client)
	must(t, tx.Publish(billing, order("a")))
	ctx, cancel := context.WithTimeout(s.ctx, 100*time.Millisecond)
	defer cancel()
	if err := tx.Commit(ctx); !errors.Is(err, message.ErrNotSent) || !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

// An alarm blocks every publisher on the broker, so this test cannot be parallel.
func TestACommitThatIsNotAnsweredHasAnUnknownOutcome(t *testing.T) {
	s := newShop(t)
	must(t, s.client.Declare(s.ctx, billing))
	must(t, s.Broker.Node(0).SetMemoryAlarm(s.ctx, true))
	defer func() { must(t, s.Broker.Node(0).SetMemoryAlarm(s.ctx, false)) }()

	tx := transaction.Begin(s.client)
	must(t, tx.Publish(billing, order("a")))
	ctx, cancel := context.WithTimeout(s.ctx, 3*time.Second) // ample for getting as far as the commit
	defer cancel()
	if err := tx.Commit(ctx); !errors.Is(err, message.ErrOutcomeUnknown) {
		t.Errorf("got %v", err)
	}
}
