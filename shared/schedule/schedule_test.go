package schedule_test

import (
	"context"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"example.com/warren/shared/memory"
	"example.com/warren/shared/message"
	"example.com/warren/shared/schedule"
)

func TestAScheduleIsReadAsItWasWritten(t *testing.T) {
	want := schedule.Schedule{ID: "s", CommandID: "c", In: time.Second, Exchange: "x", Message: message.Message{
		ID: "m", Key: "k", CorrelationID: "r", ReplyTo: "back", Priority: 7, Lifetime: time.Minute, Headers: message.Headers{"own": "1"},
	}}
	m, id := want.Encode()
	if id != "s" || m.Priority != 0 || m.Lifetime != 0 {
		t.Errorf("the command %s could overtake another, or expire: %+v", id, m)
	}
	if got, err := schedule.Parse(m); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v\nwant %+v", got, err, want)
	}
}

func TestDelaysAreReadAsAnyClientSendsThem(t *testing.T) {
	for _, value := range []any{int16(1500), uint32(1500), int64(1500), 1500.0, float32(1499.5), "1500", []byte("1500"), "1.5s"} {
		got, err := schedule.Parse(message.Message{Key: "k", Headers: message.Headers{"x-delay": value}})
		if err != nil || got.(schedule.Schedule).In != 1500*time.Millisecond {
			t.Errorf("%#v: got %+v, %v", value, got, err)
		}
	}
}

func TestABadHeaderIsNamed(t *testing.T) {
	for _, c := range []struct {
		name  string
		value any
	}{
		{"x-delay", "soon"}, {"x-delay", "NaN"}, {"x-delay", 1e300}, {"x-delay", nil}, {"x-delay", true},
		{"schedule-at", "2030-01-01 09:00"}, {"schedule-at", int64(5)}, {"schedule-cron", "@daily"},
		{"schedule-id", strings.Repeat("x", 256)}, {"schedule-exchange", []any{}}, {"schedule-lifetime", int32(-1)},
		{"schedule-priority", int32(256)}, {"schedule-cancel", ""}, {"schedule-at", "9999-12-31T23:59:59.9999999Z"},
		{"schedule-reply-to", "amq.rabbitmq.reply-to"},
	} {
		headers := message.Headers{"x-delay": int32(1)}.With(message.Headers{c.name: c.value})
		if c.name == "schedule-at" {
			delete(headers, "x-delay")
		}
		if _, err := schedule.Parse(message.Message{Key: "k", Headers: headers}); err == nil || !strings.Contains(err.Error(), c.name) {
			t.Errorf("%s=%#v: got %v", c.name, c.value, err)
		}
	}
}

// flaky cuts off the first call, and answers the others.
type flaky struct {
	message.Caller
	mu   sync.Mutex
	sent []string
}

type reply struct{ err error }

func (f *flaky) CallAsync(_ context.Context, m message.Message) (message.PendingReply, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.sent = append(f.sent, m.Type); len(f.sent) == 1 {
		return reply{message.ErrOutcomeUnknown}, nil
	}
	return reply{}, nil
}

func (r reply) Wait(context.Context) (message.Message, error) {
	m, _ := message.New(schedule.Answer{Status: schedule.Scheduled})
	return m, r.err
}

func TestACommandThatIsSentAgainIsNotOvertaken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		caller := &flaky{}
		client := schedule.NewClient(caller)
		first := client.Start(t.Context(), schedule.Schedule{ID: "a", Message: message.Message{Type: "first"}})
		hasty, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		go func() {
			if _, err := client.Send(hasty, schedule.Cancel("a")); err == nil {
				t.Error("a command did not wait for the one before")
			}
		}()
		synctest.Wait() // so the next is in line behind one that gives up
		client.Start(t.Context(), schedule.Schedule{ID: "a", Message: message.Message{Type: "second"}})
		if answer, err := first.Wait(); err != nil || answer.Status != schedule.Scheduled {
			t.Errorf("got %+v, %v", answer, err)
		}
		if want := []string{"first", "first", "second"}; !slices.Equal(caller.sent, want) {
			t.Errorf("sent %v, want %v", caller.sent, want)
		}
	})
}

func TestACommandThatNoSchedulerAnswersIsQueued(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var broker memory.Broker
		broker.Declare("commands")
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		answer, err := schedule.NewClient(broker.Caller("commands")).Send(ctx, schedule.Cancel("a"))
		if err != nil || answer.ID != "a" || answer.Status != schedule.Queued || len(broker.Messages("commands")) != 1 {
			t.Errorf("got %+v, %v", answer, err)
		}
	})
}
