package extras_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"example.com/warren/integration/internal/program"
	"example.com/warren/shared/extras/telemetry"
	"example.com/warren/shared/message"
	"example.com/warren/shared/rabbit"
	"example.com/warren/shared/rpc"
	"example.com/warren/shared/sample"
	"example.com/warren/shared/schedule"
)

// observed is a shop whose telemetry is kept in memory.
type observed struct {
	*shop
	*telemetry.Telemetry
	spans   *tracetest.SpanRecorder
	metrics *sdkmetric.ManualReader
}

// newObserved starts a server that offers tea, and fails for anything else.
func newObserved(t *testing.T) (observed, message.Caller) {
	o := observed{shop: newShop(t), spans: tracetest.NewSpanRecorder(), metrics: sdkmetric.NewManualReader()}
	var err error
	o.Telemetry, err = telemetry.New(telemetry.Options{
		Traces:  sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(o.spans)),
		Metrics: sdkmetric.NewMeterProvider(sdkmetric.WithReader(o.metrics)),
	})
	must(t, err)

	quotes := rabbit.Queue{Name: "quotes"}
	server := rpc.NewServer(o.Publisher("replies", o.client.Publisher(rabbit.Replies())))
	rpc.Handle(server, func(_ context.Context, _ message.Message, request sample.QuoteRequest) (message.Body, error) {
		if request.Item != "tea" {
			return nil, &rpc.Error{Code: "sold_out"}
		}
		return sample.QuoteOffered{}, nil
	})
	o.serve(o.client.Subscribe(quotes, 1), o.Handler("quotes", server), 1)
	return o, o.Caller("quotes", o.client.Caller(rabbit.ToQueue(quotes)))
}

// expectSpans waits for the spans, each written "parent > kind name", with its error type if it failed.
func (o observed) expectSpans(want ...string) {
	o.tb.Helper()
	o.await("the spans", func() bool { return len(o.spans.Ended()) >= len(want) })
	spans, names := o.spans.Ended(), map[string]string{}
	for _, span := range spans {
		names[span.SpanContext().SpanID().String()] = span.Name()
	}
	var got []string
	for _, span := range spans {
		line := fmt.Sprint(names[span.Parent().SpanID().String()], " > ", span.SpanKind(), " ", span.Name())
		attributes := attribute.NewSet(span.Attributes()...)
		if errorType, _ := attributes.Value("error.type"); span.Status().Code == codes.Error {
			line += ": " + errorType.AsString()
		}
		got = append(got, line)
		if span.SpanContext().TraceID() != spans[0].SpanContext().TraceID() {
			o.tb.Errorf("%s is in another trace", line)
		}
		for _, key := range []attribute.Key{"messaging.operation.name", "messaging.operation.type", "messaging.destination.name", "messaging.message.id"} {
			if !attributes.HasValue(key) {
				o.tb.Errorf("%s lacks %s", line, key)
			}
		}
	}
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		o.tb.Errorf("got the spans\n%q, want\n%q", got, want)
	}
}

// measurements counts what each instrument was given.
func (o observed) measurements() map[string]int64 {
	var all metricdata.ResourceMetrics
	must(o.tb, o.metrics.Collect(o.ctx, &all))
	counts := map[string]int64{}
	for _, m := range all.ScopeMetrics[0].Metrics {
		switch data := m.Data.(type) {
		case metricdata.Sum[int64]:
			for _, point := range data.DataPoints {
				counts[m.Name] += point.Value
			}
		case metricdata.Histogram[float64]:
			for _, point := range data.DataPoints {
				counts[m.Name] += int64(point.Count)
			}
		}
	}
	return counts
}

func TestOneTraceRunsThroughPublishRetryRPCAndAScheduledDelivery(t *testing.T) {
	t.Parallel()
	o, quotes := newObserved(t)
	o.Serve(t, program.Scheduler, nil)
	commands := rabbit.Route{Exchange: rabbit.Exchange{Name: string(schedule.DefaultName)}}
	scheduler := schedule.NewClient(o.Caller("scheduler", o.client.Caller(commands)))
	o.serve(o.client.Subscribe(rabbit.Queue{Name: "reminders"}, 1), o.Handler("reminders", newInbox()), 1)
	o.declared("reminders")

	place := message.HandlerFunc(func(ctx context.Context, m message.Message) error {
		if m.Attempt == 1 {
			return errors.New("not yet")
		}
		if _, err := rpc.Ask[sample.QuoteOffered](ctx, quotes, sample.QuoteRequest{Item: "tea"}); err != nil {
			return err
		}
		_, err := scheduler.Send(ctx, schedule.Schedule{In: 10 * time.Millisecond, Message: message.Message{Key: "reminders"}})
		return err
	})
	o.serve(o.client.Subscribe(orders.WithRetries([]time.Duration{time.Millisecond}), 1), o.Handler("orders", place), 1)
	receipt, err := o.Publisher("orders", o.client.Publisher(rabbit.ToQueue(orders))).PublishAsync(o.ctx, order("a"))
	must(t, err)
	must(t, receipt.Wait(o.ctx))

	o.expectSpans(
		" > producer send orders",
		"send orders > consumer process orders: failed",
		"send orders > consumer process orders",
		"process orders > client send quotes",
		"send quotes > consumer process quotes",
		"process quotes > producer send replies",
		"process orders > client send scheduler",
		"send scheduler > consumer process reminders",
	)
	want := map[string]int64{
		"messaging.client.sent.messages": 4, "messaging.client.operation.duration": 4,
		"messaging.client.consumed.messages": 4, "messaging.process.duration": 4,
	}
	if got := o.measurements(); !maps.Equal(got, want) {
		t.Errorf("measured %v, want %v", got, want)
	}
}

func TestARemoteErrorFailsTheCallersSpan(t *testing.T) {
	t.Parallel()
	o, quotes := newObserved(t)
	if _, err := rpc.Ask[sample.QuoteOffered](o.ctx, quotes, sample.QuoteRequest{Item: "cocoa"}); err == nil {
		t.Error("the call succeeded")
	}
	o.expectSpans(" > client send quotes: sold_out", "send quotes > consumer process quotes", "process quotes > producer send replies")
}
