package extras_test

import (
	"cmp"
	"context"
	"errors"
	"testing"
	"time"

	"example.com/warren/shared/extras/endpoint"
	"example.com/warren/shared/message"
	"example.com/warren/shared/sample"
)

// The same code runs with each environment, so this test cannot be parallel.
func TestTheEnvironmentDecidesWhatAnEndpointIs(t *testing.T) {
	for name, c := range map[string]struct {
		settings  map[string]string
		queue     string // on the broker
		consumers int
		key       string
	}{
		"as in the code": {nil, "in-code", 1, "in-code"},
		"polled":         {map[string]string{"QUEUE": "other", "QUEUE_TYPE": "classic", "POLL_INTERVAL": "5ms", "POLL_BATCH": "1"}, "other", 0, "other"},
		"by a fanout":    {map[string]string{"EXCHANGE": "events"}, "in-code", 1, "order.placed"},
		"by a topic":     {map[string]string{"EXCHANGE": "events", "EXCHANGE_KIND": "topic"}, "in-code", 1, "order.placed"},
		"by a key":       {map[string]string{"EXCHANGE": "events", "EXCHANGE_KIND": "direct", "ROUTING_KEY": "eu"}, "in-code", 1, "eu"},
		"in memory":      {map[string]string{"TRANSPORT": "memory", "POLL_INTERVAL": "5ms"}, "", 0, "in-code"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("ENDPOINT_SALES_HEADERS", "region:eu")
			t.Setenv("ENDPOINT_SALES_LIFETIME", "1h")
			t.Setenv("ENDPOINT_SALES_CONTENT_TYPE", message.XML)
			for field, value := range c.settings {
				t.Setenv("ENDPOINT_SALES_"+field, value)
			}
			s, got := newShop(t), newInbox()
			endpoints := endpoint.New(s.client, map[string]endpoint.Settings{"sales": {Queue: "in-code", RetryDelays: []time.Duration{}}})
			sender, err1 := endpoints.Sender("sales")
			receiver, err2 := endpoints.Receiver("sales")
			must(t, errors.Join(err1, err2))

			must(t, sender.Send(s.ctx, sample.OrderPlaced{Item: "tea"}))
			s.background(func(ctx context.Context) error { return receiver.Serve(ctx, got) })
			if m := s.next(got); m.Key != c.key || m.Headers["region"] != "eu" || m.Lifetime != time.Hour || m.ContentType != message.XML {
				t.Errorf("got %+v", m)
			}
			queue, exists, err := s.bare.Queue(cmp.Or(c.queue, "in-code"))
			if err != nil || exists != (c.queue != "") || queue.Consumers != c.consumers {
				t.Errorf("the broker has %+v (%t, %v)", queue, exists, err)
			}
		})
	}
}
