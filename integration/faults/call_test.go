package faults

import (
	"context"
	"testing"

	"go.uber.org/goleak"

	"example.com/warren/shared/message"
	"example.com/warren/shared/rabbit"
)

var requests = rabbit.Queue{Name: "rpc_queue", DropFailures: true}

// server lets a test decide when each request is answered.
type server struct {
	*rig
	sub     message.Subscription
	replies message.Publisher
	caller  message.Caller
}

func (r *rig) server() server {
	return server{r, r.subscribe(r.client, requests, 8), r.client.Publisher(rabbit.Replies()), r.client.Caller(rabbit.Route{Key: requests.Name})}
}

// begin makes a call, and returns once the server has its request. Earlier ones may come again.
func (s server) begin(id string) (message.PendingReply, message.Message) {
	s.t.Helper()
	pending, err := s.caller.CallAsync(s.ctx, message.Message{ID: id})
	s.must(err)
	for {
		d, err := s.sub.Next(s.ctx)
		s.must(err)
		d.Ack()
		if d.Message().ID == id {
			return pending, d.Message()
		}
	}
}

func (s server) answer(request message.Message) {
	s.t.Helper()
	s.must(s.replies.Publish(s.ctx, message.Message{Key: request.ReplyTo, CorrelationID: request.CorrelationID, Type: "for " + request.ID}))
}

func (s server) finish(pending message.PendingReply, request message.Message) {
	s.t.Helper()
	s.answer(request)
	if reply, err := pending.Wait(s.ctx); err != nil || reply.Type != "for "+request.ID {
		s.t.Errorf("call %s got %q, %v", request.ID, reply.Type, err)
	}
}

func TestAReplyAfterItsCallTimedOutIsDropped(t *testing.T) {
	s := parallelRig(t).server()
	late, lateRequest := s.begin("late")
	_, err := late.Wait(s.briefly())
	wantError(t, err, context.DeadlineExceeded)
	pending, request := s.begin("next")
	s.answer(lateRequest)
	s.finish(pending, request)
}

func TestARequestThatIsTooLargeCutsOffNoOtherCall(t *testing.T) {
	s := parallelRig(t).server()
	pending, request := s.begin("small")
	_, err := s.caller.Call(s.ctx, message.Message{Body: make([]byte, 17<<20)})
	wantError(t, err, message.ErrTooLarge)
	s.finish(pending, request)
}

func TestNoGoroutineOutlivesTheClient(t *testing.T) {
	r := newRig(t)
	proxy := r.proxy()
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent(),
		goleak.IgnoreAnyFunction("net/http.(*persistConn).readLoop"), goleak.IgnoreAnyFunction("net/http.(*persistConn).writeLoop"))
	r.client = r.connect(proxy.URL(r.Name))
	s := r.server()
	s.finish(s.begin("answered"))
	cutOff, _ := s.begin("cut off")
	r.must(proxy.Silence())
	r.must(proxy.Heal())
	_, err := cutOff.Wait(r.ctx)
	wantError(t, err, message.ErrOutcomeUnknown)
	s.finish(s.begin("after the reconnect"))

	unanswered, _ := s.begin("unanswered")
	r.must(r.client.Close())
	_, err = unanswered.Wait(r.ctx)
	wantError(t, err, message.ErrOutcomeUnknown)
	proxy.Cut()
}
