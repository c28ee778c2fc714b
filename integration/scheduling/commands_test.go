package scheduling

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/warren/integration/internal/program"
)

func TestSchedulesSurviveARestartAndCanBeListedReplacedAndCancelled(t *testing.T) {
	onBothStores(t, func(t *testing.T, s *site) {
		first := s.replica(nil)
		add := func(id string, when ...string) {
			s.run(0, append([]string{"add", "--id", id, "--to", inbox, "--type", "note", "--body", `"` + when[1] + `"`}, when...)...)
		}
		add("far", "--in", "87600h")
		add("moved", "--at", "2099-01-01T00:00:00+01:00")
		add("daily", "--cron", "0 0 29 2 *", "--tz", "Asia/Tokyo")
		first.Kill()
		s.replica(nil)
		equal(t, "the list", program.IDs(s.run(0, "list").Lines()), []string{"daily", "far", "moved"})

		add("moved", "--in", "1ms")
		got := s.take(inbox, 1)[0]
		equal(t, "the replacement", got.MessageId+" "+string(got.Body), `moved "1ms"`)

		var statuses []string
		for _, line := range s.run(1, "cancel", "far", "daily", "moved", "never").Lines() {
			statuses = append(statuses, line.ID+" "+line.Status)
		}
		equal(t, "the answers", statuses, []string{"far cancelled", "daily cancelled", "moved too-late", "never unknown"})
		equal(t, "schedules left", len(s.run(0, "list").Lines()), 0)
	})
}

func TestListPagesThroughEverySchedule(t *testing.T) {
	onBothStores(t, func(t *testing.T, s *site) {
		s.replica(nil)
		var inputs []program.Input
		var want []string
		due := time.Now().Add(time.Hour)
		for i := range 2500 { // most share a due time, so a page ends among equals
			inputs, want = append(inputs, at(due, fmt.Sprint("n", i))), append(want, fmt.Sprint("n", i))
		}
		s.add(append(inputs, at(due.Add(-time.Minute), "soonest"))...)
		if got := program.IDs(s.run(0, "list").Lines()); !slices.Equal(got, append([]string{"soonest"}, want...)) {
			t.Errorf("listed %d schedules, or in the wrong order; want 2501, soonest first", len(got))
		}
	})
}

func TestAMessageFromAnyClientPassesThroughUnchanged(t *testing.T) {
	onBothStores(t, func(t *testing.T, s *site) {
		s.replica(nil)
		must(t, s.conn.Do(func(ch *amqp.Channel) error { return ch.QueueBind(inbox, "tea.#", "amq.topic", false, nil) }))
		own := amqp.Table{
			"void": nil, "bool": true, "i8": int8(-8), "u8": uint8(200), "i16": int16(-16), "u16": uint16(60000),
			"i32": int32(-32), "u32": uint32(1 << 31), "i64": int64(1 << 60), "f32": float32(1.5), "f64": 2.25,
			"decimal": amqp.Decimal{Scale: 2, Value: -1999}, "text": "caf\xe9\x00", "bytes": []byte{0, 255},
			"time": time.Unix(1e9, 0), "list": []any{int32(1), "two", []any{nil}}, "table": amqp.Table{"inner": amqp.Table{"n": int16(1)}},
		}
		sent := amqp.Publishing{
			MessageId: "id\x00\xff", Type: "note", CorrelationId: "c", AppId: "shop", ContentType: "application/octet-stream",
			ContentEncoding: "gzip", Priority: 3, Timestamp: time.Unix(1e9, 0), Body: []byte{0, 1, 254}, Expiration: "600000",
			Headers: amqp.Table{
				"x-delay": 300.0, "schedule-id": "s", "schedule-exchange": "amq.topic",
				"schedule-reply-to": "back", "schedule-lifetime": int32(900000),
			},
		}
		for name, value := range own {
			sent.Headers[name] = value
		}
		before := time.Now()
		equal(t, "the answer", s.ask("tea.green", sent), []answer{{ID: "s", Status: "scheduled"}})
		got := s.take(inbox, 1)[0]
		if waited := time.Since(before); waited < 300*time.Millisecond {
			t.Errorf("it came after %v, before its x-delay", waited)
		}

		own["original-expiration"] = "600000"
		sent.Headers, sent.ReplyTo, sent.Expiration, sent.DeliveryMode = own, "back", "900000", amqp.Persistent
		equal(t, "the route", got.Exchange+" "+got.RoutingKey, "amq.topic tea.green")
		equal(t, "the message", amqp.Publishing{
			MessageId: got.MessageId, Type: got.Type, CorrelationId: got.CorrelationId, AppId: got.AppId, ContentType: got.ContentType,
			ContentEncoding: got.ContentEncoding, Priority: got.Priority, Timestamp: got.Timestamp, Body: got.Body,
			Expiration: got.Expiration, Headers: got.Headers, ReplyTo: got.ReplyTo, DeliveryMode: got.DeliveryMode,
		}, sent)
	})
}

func TestARepeatedCommandChangesNothingAndGetsItsFirstAnswer(t *testing.T) {
	onBothStores(t, func(t *testing.T, s *site) {
		first := s.replica(nil)
		early := command("c0", amqp.Table{"schedule-cancel": "later"})
		later := command("later", amqp.Table{"x-delay": int32(3600000)})
		cancel := command("c1", amqp.Table{"schedule-cancel": "later"})
		now := command("now", amqp.Table{"schedule-at": "2001-01-01T00:00:00Z"})
		want := []answer{{"later", "unknown", ""}, {"later", "scheduled", ""}, {"later", "cancelled", ""}, {"now", "scheduled", ""}}
		equal(t, "the answers", s.ask(inbox, early, later, cancel, now), want)
		equal(t, "what fired", ids(s.take(inbox, 1)), []string{"now"})
		must(t, first.Stop(s.ctx))

		s.replica(nil)
		equal(t, "the answers to repeats", s.ask(inbox, early, later, cancel, now), want)
		equal(t, "schedules revived", len(s.run(0, "list").Lines()), 0)
		s.add(in("0s", "last"))
		equal(t, "what fired since", ids(s.take(inbox, 1)), []string{"last"})
	})
}

func TestABadCommandIsAnsweredAndParkedAndStopsNoOther(t *testing.T) {
	onBothStores(t, func(t *testing.T, s *site) {
		s.replica(nil)
		large := command("too large", amqp.Table{"x-delay": int32(1)})
		large.Body = bytes.Repeat([]byte("x"), 1<<20+1)
		bad := []amqp.Publishing{ // each id is part of the reason that it should get
			command("RFC 3339", amqp.Table{"schedule-at": "tomorrow"}),
			command("milliseconds", amqp.Table{"x-delay": int64(1 << 62)}),
			command("cron", amqp.Table{"schedule-cron": "61 * * * *"}),
			command("never comes", amqp.Table{"schedule-cron": "0 0 30 2 *"}),
			command("time zone", amqp.Table{"schedule-cron": "@daily", "schedule-tz": "Mars/Olympus"}),
			command("exactly one", nil),
			large,
		}
		got := s.ask(inbox, append(slices.Clone(bad), command("good", amqp.Table{"x-delay": "1"}))...)
		kept := s.take(parked, len(bad))
		for i, sent := range bad {
			if got[i].ID != sent.MessageId || got[i].Status != "invalid" || !strings.Contains(got[i].Reason, sent.MessageId) {
				t.Errorf("%s: answered %+v", sent.MessageId, got[i])
			}
			if !slices.ContainsFunc(kept, func(d amqp.Delivery) bool {
				return d.MessageId == sent.MessageId && bytes.Equal(d.Body, sent.Body) && d.Headers["parked-reason"] == got[i].Reason
			}) {
				t.Errorf("%s is not parked whole with its reason", sent.MessageId)
			}
		}
		equal(t, "what fired", ids(s.take(inbox, 1)), []string{"good"})
	})
}

func TestABadLineIsReportedAndTheOthersAreScheduled(t *testing.T) {
	t.Parallel()
	s := newSite(t, engines[0])
	s.replica(nil)
	p := s.Start(t, program.Scheduler, nil, "add", "-")
	must(t, p.Write("\uFEFF"+strings.ReplaceAll(program.Text(in("0s", "a"), in("soon", "b"), program.Order("c"), in("0s", "d")), "\n", "\r\n")))
	p.CloseInput()
	must(t, p.Wait(s.ctx, 1))
	if log := p.Log(); !strings.Contains(log, "line 2") || !strings.Contains(log, "line 3") {
		t.Errorf("the log does not name lines 2 and 3:\n%s", log)
	}
	equal(t, "what fired", ids(s.take(inbox, 2)), []string{"a", "d"})

	s.run(2, "add", "--in", "1s", "--cron", "@daily", "--to", inbox, "--type", "note", "--body", "{}")
	s.run(2, "cancel")
	s.run(2, "frobnicate")
}
