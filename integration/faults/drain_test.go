package faults

import (
	"slices"
	"syscall"
	"testing"

	"example.com/warren/integration/internal/program"
)

// busyReceiver returns a receiver that is in the handler of "slow": it has handled the one after.
func busyReceiver(r *rig, workMS int, settings program.Settings) *program.Process {
	slow := program.Order("slow")
	slow.Body.WorkMS = workMS
	r.Send(r.t, program.SimpleSend, nil, slow, program.Order("quick"))
	receiver := r.Serve(r.t, program.SimpleReceive, settings)
	_, err := receiver.AwaitLines(r.ctx, 1)
	r.must(err)
	return receiver
}

func (r *rig) wantLeft(ids ...string) {
	r.t.Helper()
	r.must(r.Dial(r.t).AwaitDepth(r.ctx, "orders", len(ids)))
	if got := r.drain("orders"); !slices.Equal(got, ids) {
		r.t.Errorf("the queue holds %v, want %v", got, ids)
	}
	if failed := append(r.drain("orders.parked"), r.drain("orders.retry.1s")...); len(failed) > 0 {
		r.t.Errorf("%v were taken for failures", failed)
	}
}

func TestSIGTERMLetsARunningHandlerFinish(t *testing.T) {
	r := parallelRig(t)
	receiver := busyReceiver(r, 2000, nil)
	r.must(receiver.Stop(r.ctx))
	if got := program.IDs(receiver.Lines()); !slices.Equal(got, []string{"quick", "slow"}) {
		t.Errorf("it handled %v", got)
	}
	r.wantLeft()
}

func TestAHandlerCutOffByTheGracePeriodIsNeitherFailedNorParked(t *testing.T) {
	r := parallelRig(t)
	receiver := busyReceiver(r, 3_600_000, program.Settings{"GRACE_PERIOD": "100ms"})
	r.must(receiver.Signal(syscall.SIGTERM))
	r.fails(receiver, 1, "grace period")
	r.wantLeft("slow")
}

func TestASecondSignalExitsAtOnce(t *testing.T) {
	r := parallelRig(t)
	receiver := busyReceiver(r, 3_600_000, program.Settings{"GRACE_PERIOD": "1h", "PREFETCH": "2"})
	// A line is printed before its ack. The broker lends a third message only once it has that ack.
	next := program.Order("next")
	next.Body.WorkMS = 3_600_000
	r.Send(t, program.SimpleSend, nil, next)
	r.must(r.Dial(t).AwaitDepth(r.ctx, "orders", 0))
	r.must(receiver.Signal(syscall.SIGTERM))
	r.must(receiver.AwaitLog(r.ctx, "draining"))
	r.must(receiver.Signal(syscall.SIGTERM))
	r.fails(receiver, 1, "second signal")
	r.wantLeft("slow", "next")
}

func TestASenderThatIsWaitingForInputDrainsOnSIGTERM(t *testing.T) {
	r := parallelRig(t)
	sender := r.Start(t, program.SimpleSend, nil, "-")
	r.must(sender.Send(program.Order("1")))
	_, err := sender.AwaitLines(r.ctx, 1)
	r.must(err)
	r.must(sender.Stop(r.ctx))
	if got := r.drain("orders"); !slices.Equal(got, []string{"1"}) {
		t.Errorf("the queue holds %v", got)
	}
}

func TestASenderThatIsStoppedWithLinesUnconfirmedFails(t *testing.T) {
	r := parallelRig(t)
	proxy := r.proxy()
	sender := r.Start(t, program.SimpleSend, program.Settings{"AMQP_URL": proxy.URL(r.Name), "GRACE_PERIOD": "100ms"}, "-")
	r.must(sender.Send(program.Order("first")))
	_, err := sender.AwaitLines(r.ctx, 1)
	r.must(err)
	proxy.Cut()
	for _, id := range numbered(2500) { // more than its window, and less than the pipe holds beyond that
		r.must(sender.Send(program.Order(id)))
	}
	r.must(sender.Signal(syscall.SIGTERM))
	r.fails(sender, 1, "not sent")
}
