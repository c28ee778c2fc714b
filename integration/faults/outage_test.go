package faults

import (
	"context"
	"errors"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/warren/integration/brokertest"
	"example.com/warren/integration/internal/ledger"
	"example.com/warren/integration/internal/program"
	"example.com/warren/integration/internal/testenv"
	"example.com/warren/integration/internal/traffic"
	"example.com/warren/integration/internal/wait"
	"example.com/warren/shared/message"
	"example.com/warren/shared/rabbit"
)

func TestAnAlarmBlocksNoCallPastItsDeadlineAndNoAck(t *testing.T) {
	node := testenv.Broker(t).Node(0)
	for name, alarm := range map[string]func(context.Context, bool) error{"memory": node.SetMemoryAlarm, "disk": node.SetDiskAlarm} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			sub := r.subscribe(r.client, orders, 1)
			r.publish("1", "2")
			bulk := rabbit.ToQueue(rabbit.Queue{Name: "bulk", Type: rabbit.Classic})
			patient := r.connect(r.URL).Publisher(bulk)
			publisher := r.client.Publisher(bulk)
			r.must(errors.Join(publisher.Publish(r.ctx, message.Message{}), patient.Publish(r.ctx, message.Message{})))

			r.must(alarm(r.ctx, true))
			defer func() { r.must(alarm(r.ctx, false)) }()
			large := message.Message{Body: make([]byte, 12<<20)} // more than the sockets hold
			var err error
			for err == nil { // the broker takes the first, and then stops reading
				err = r.promptly(func(ctx context.Context) error { return publisher.Publish(ctx, large) })
			}
			wantError(t, err, message.ErrOutcomeUnknown, context.DeadlineExceeded)
			r.await("readiness to say blocked", func() bool {
				err := r.client.Ready()
				return err != nil && strings.Contains(err.Error(), "blocked")
			})
			receipt, err := patient.PublishAsync(r.ctx, large)
			r.must(err)

			r.next(sub, "1").Ack()
			r.next(sub, "2").Ack() // comes only once the broker has the first ack
			r.must(r.promptly(func(context.Context) error { return r.client.Close() }))
			r.must(alarm(r.ctx, false))
			r.must(receipt.Wait(r.ctx))
		})
	}
}

func TestAPausedBrokerBlocksNoCallPastItsDeadline(t *testing.T) {
	r := newRig(t)
	s := r.server()
	s.finish(s.begin("before"))
	r.must(r.Broker.Node(0).Pause(r.ctx))
	defer func() { r.must(r.Broker.Node(0).Resume(r.ctx)) }()

	publish := func(ctx context.Context) error { return s.replies.Publish(ctx, message.Message{}) }
	wantError(t, r.promptly(publish), message.ErrOutcomeUnknown, context.DeadlineExceeded)
	declare := func(ctx context.Context) error { return r.client.Declare(ctx, rabbit.ToQueue(orders)) }
	wantError(t, r.promptly(declare), context.DeadlineExceeded)
	wantError(t, r.promptly(r.connect(r.URL).Connect), context.DeadlineExceeded)
	wantError(t, r.promptly(func(ctx context.Context) error {
		_, err := s.caller.Call(ctx, message.Message{})
		return err
	}), context.DeadlineExceeded)
	r.must(r.promptly(func(context.Context) error { return r.client.Close() }))
}

// promptly makes a call with a brief deadline. It fails one that takes so long that a lost heartbeat may be what ended it.
func (r *rig) promptly(call func(context.Context) error) error {
	r.t.Helper()
	begun := time.Now()
	err := call(r.briefly())
	if took := time.Since(begun); took > 12*time.Second {
		r.t.Errorf("it returned after %s, with %v", took, err)
	}
	return err
}

// flow is a sender and a receiver whose messages are counted by id.
type flow struct {
	*rig
	book             *ledger.Ledger
	sender, receiver *program.Process
	sent             int
}

func (r *rig) flow(url string) *flow {
	f := &flow{rig: r, book: ledger.New()}
	start := func(name string, enter func(string), args ...string) *program.Process {
		p, err := testenv.Programs().Start(r.ctx, program.Command{
			Name: name, Args: args, OnLine: func(line program.Line) { enter(line.ID) },
			Settings: program.Settings{"AMQP_URL": url, "TIMEOUT": "5m", "HTTP_ADDR": "127.0.0.1:0"},
		})
		r.must(err)
		r.t.Cleanup(p.Kill)
		return p
	}
	f.receiver = start(program.SimpleReceive, f.book.Handle)
	r.must(f.receiver.AwaitReady(r.ctx))
	f.sender = start(program.SimpleSend, f.book.Confirm, "-")
	f.send()
	f.settle()
	return f
}

func (f *flow) send() {
	for _, id := range numbered(f.sent + 500)[f.sent:] {
		f.must(f.sender.Send(program.Order(id)))
		f.sent++
	}
}

func (f *flow) settle() {
	f.t.Helper()
	f.must(f.sender.Await(f.ctx, "every confirm", func() bool { return f.book.Tally().Confirmed == f.sent }))
	// From 4.3, what a consumer on a dead node held comes back only after consumer_disconnected_timeout, a minute.
	if err := f.book.Settle(f.ctx, 3*time.Minute); err != nil {
		f.t.Fatal(f.receiver.Explain(err))
	}
}

// awaitStatus waits for a path of the receiver's to answer with this status.
func (f *flow) awaitStatus(path string, status int) {
	f.t.Helper()
	addr := regexp.MustCompile(`addr=(\S+)`).FindStringSubmatch(f.receiver.Log())[1]
	f.await(path, func() bool {
		response, err := http.Get("http://" + addr + path)
		f.must(err)
		defer response.Body.Close()
		_, _ = io.Copy(io.Discard, response.Body)
		return response.StatusCode == status
	})
}

func TestARestartLosesNoMessageAndFailsOnlyTheCallThatItCutsOff(t *testing.T) {
	node := testenv.Broker(t).Node(0)
	for name, halt := range map[string]func(context.Context) error{"stop": node.Stop, "kill": node.Kill} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			f, s := r.flow(r.URL), r.server()
			s.finish(s.begin("before"))
			interrupted, _ := s.begin("interrupted")
			f.awaitStatus("/readyz", http.StatusOK)
			r.must(wait.Sleep(r.ctx, traffic.QueueAge))

			f.send()
			r.must(halt(r.ctx))
			_, err := interrupted.Wait(r.ctx)
			wantError(t, err, message.ErrOutcomeUnknown)
			f.send()
			f.awaitStatus("/readyz", http.StatusServiceUnavailable)
			f.awaitStatus("/healthz", http.StatusOK)
			r.must(node.Start(r.ctx))

			f.settle()
			f.awaitStatus("/readyz", http.StatusOK)
			s.finish(s.begin("after"))
		})
	}
}

func TestHeartbeatsNoticeASilentNetworkAndTheNextNodeIsTried(t *testing.T) {
	r := parallelRig(t)
	silent := r.proxy()
	f := r.flow(silent.URL(r.Name) + "?heartbeat=2," + r.URL)
	r.must(silent.Silence())
	f.send()
	f.settle()
}

func TestLosingOneNodeOfThreeLosesNoMessage(t *testing.T) {
	ctx := testenv.Context(t)
	cluster, err := brokertest.Start(ctx, brokertest.Options{Nodes: 3})
	testenv.Must(t, err)
	t.Cleanup(func() { testenv.Must(t, cluster.Close()) })
	r := &rig{t: t, ctx: testenv.Context(t)}
	f := r.flow(strings.Join(cluster.URLs("/"), ","))
	r.must(wait.Sleep(r.ctx, traffic.QueueAge))

	f.send()
	r.must(cluster.Node(0).Kill(r.ctx)) // it has both programs' connections, and the queue's leader
	f.send()
	f.settle()
}

func TestAChannelThatStopsConfirmingIsReplaced(t *testing.T) {
	r := parallelRig(t)
	publisher := r.client.Publisher(rabbit.ToQueue(orders))
	r.must(publisher.Publish(r.ctx, message.Message{ID: "before"}))
	freeze := `[sys:suspend(C) || C <- rabbit_channel:list_local(), (catch rabbit_channel:info(C, [vhost])) =:= [{vhost, <<"` + r.Name + `">>}]].`
	frozen, err := r.Broker.Node(0).Run(r.ctx, "rabbitmqctl", "eval", freeze)
	r.must(err)
	if strings.TrimSpace(frozen) != "[ok]" {
		t.Fatalf("froze %s", frozen)
	}
	r.must(publisher.Publish(r.ctx, message.Message{ID: "after"}))
	if got := distinct(r.drain("orders")); !slices.Equal(got, []string{"before", "after"}) {
		t.Errorf("got %v", got)
	}
}
