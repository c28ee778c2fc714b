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
				err = publisher.Publish(r.briefly(), large)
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
			r.must(r.client.Close())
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

	wantError(t, s.replies.Publish(r.briefly(), message.Message{}), message.ErrOutcomeUnknown, context.DeadlineExceeded)
	wantError(t, r.client.Declare(r.briefly(), rabbit.ToQueue(orders)), context.DeadlineExceeded)
	wantError(t, r.connect(r.URL).Connect(r.briefly()), context.DeadlineExceeded)
	_, err := s.caller.Call(r.briefly(), message.Message{})
	wantError(t, err, context.DeadlineExceeded)
	r.must(r.client.Close())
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
	if err := f.book.Settle(f.ctx, time.Minute); err != nil {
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

// queueAge is how old a quorum queue must be for the broker to keep it through kill -9.
const queueAge = 3 * time.Second

func TestARestartLosesNoMessageAndFailsOnlyTheCallThatItCutsOff(t *testing.T) {
	node := testenv.Broker(t).Node(0)
	for name, halt := range map[string]func(context.Context) error{"stop": node.Stop, "kill": node.Kill} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			f, s := r.flow(r.URL), r.server()
			s.finish(s.begin("before"))
			interrupted, _ := s.begin("interrupted")
			f.awaitStatus("/readyz", http.StatusOK)
			r.must(wait.Sleep(r.ctx, queueAge))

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
	r.must(wait.Sleep(r.ctx, queueAge))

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
