package message_test

import (
	"context"
	"errors"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"example.com/warren/shared/memory"
	"example.com/warren/shared/message"
)

func TestTheAttemptIsReadFromAnyKindOfInteger(t *testing.T) {
	for want, headers := range map[int][]message.Headers{
		1: {nil, {"attempt": nil}, {"attempt": -4}, {"attempt": "many"}, {"attempt": []any{2}}},
		2: {{"attempt": int8(2)}, {"attempt": uint32(2)}, {"attempt": int64(2)}, {"attempt": "2"}, {"attempt": []byte("2")}},
	} {
		for _, h := range headers {
			if got := (message.Message{Headers: h}).Arrived().Attempt; got != want {
				t.Errorf("%#v: got %d, want %d", h, got, want)
			}
		}
	}
}

func TestACopyKeepsWhatRemainsOfALifetime(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for name, test := range map[string]struct {
		sent time.Time
		left time.Duration
	}{
		"just sent":                  {now, time.Minute},
		"sent 41 seconds ago":        {now.Add(-41 * time.Second), 20 * time.Second},
		"no timestamp":               {time.Time{}, time.Minute},
		"stamped long before it was": {now.Add(-time.Hour), time.Minute},
	} {
		next := message.Message{Time: test.sent, Received: now, Lifetime: time.Minute}.Copy()
		if end, _ := next.Headers.Time(message.HeaderExpiresAt); end.Sub(now) != test.left || next.Lifetime != 0 {
			t.Errorf("%s: %s are left, want %s", name, end.Sub(now), test.left)
		}
	}
}

func TestAParkedReasonIsShortAndStaysText(t *testing.T) {
	parked, delay := message.Message{}.AfterFailure(errors.New("x"+strings.Repeat("é", 5000)), nil)
	if reason, _ := parked.Headers.Text(message.HeaderParkedReason); delay != 0 || len(reason) != 1023 || !utf8.ValidString(reason) {
		t.Errorf("the delay is %s, and the reason has %d bytes", delay, len(reason))
	}
}

func TestADrainEndsWithTheGracePeriodThoughAHandlerIgnoresIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var broker memory.Broker
		sub, release := broker.Subscribe("q"), make(chan struct{})
		defer close(release)
		if err := broker.Publisher("q").Publish(t.Context(), message.Message{}); err != nil {
			t.Fatal(err)
		}
		ctx, stop := context.WithCancel(message.WithGrace(t.Context(), time.Minute))
		defer stop()
		began := time.Now()
		err := message.Serve(ctx, sub, message.HandlerFunc(func(context.Context, message.Message) error {
			stop()
			<-release
			return nil
		}), 2)
		if !errors.Is(err, message.ErrCutOff) || time.Since(began) != time.Minute || len(broker.Messages("q")) != 1 {
			t.Errorf("got %v after %s, leaving %v", err, time.Since(began), broker.Messages("q"))
		}
	})
}

func FuzzHeadersSetting(f *testing.F) {
	f.Add("tenant", "acme")
	f.Add(" link", "https://example.com/?a=b ")
	f.Fuzz(func(t *testing.T, name, value string) {
		var got message.Headers
		err := got.Decode(name + ":" + value + ",")
		if name = strings.TrimSpace(name); name == "" || strings.ContainsAny(name, ":=,") || strings.Contains(value, ",") {
			return // it must only not panic
		}
		if want := (message.Headers{name: strings.TrimSpace(value)}); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	})
}
