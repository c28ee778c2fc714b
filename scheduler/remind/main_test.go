package main

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"example.com/warren/shared/jsonl"
	"example.com/warren/shared/memory"
	"example.com/warren/shared/schedule"
)

func TestTheCommandWaitsWhileNoSchedulerRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var broker memory.Broker
		broker.Declare("commands")
		scheduler := schedule.NewClient(broker.Caller("commands"))

		var out strings.Builder
		err := remind(t.Context(), config{Queue: "orders", Delay: time.Hour, Timeout: time.Minute}, scheduler, jsonl.NewOutput(&out))
		if err == nil || !strings.Contains(out.String(), `"status":"queued"`) {
			t.Errorf("printed %q and returned %v", out.String(), err)
		}

		waiting := broker.Messages("commands")
		if len(waiting) != 1 {
			t.Fatalf("%d commands are waiting", len(waiting))
		}
		command, err := schedule.Parse(waiting[0])
		if s, _ := command.(schedule.Schedule); err != nil || s.In != time.Hour || s.Message.Type != "order.placed" {
			t.Errorf("got %+v, %v", command, err)
		}
	})
}
