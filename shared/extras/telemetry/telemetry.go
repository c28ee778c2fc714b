// Package telemetry traces and measures publishers, callers and handlers, by OpenTelemetry's
// conventions for messaging. The trace travels in a message's headers, which retries, parking and the
// scheduler all keep.
package telemetry

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/semconv/v1.45.0/messagingconv"
	"go.opentelemetry.io/otel/trace"

	"example.com/warren/shared/message"
	"example.com/warren/shared/rpc"
)

const scope = "example.com/warren/shared/extras/telemetry"

// Options say where telemetry goes. The zero value uses OpenTelemetry's global providers.
type Options struct {
	Traces  trace.TracerProvider
	Metrics metric.MeterProvider
	// Propagator is W3C trace context and baggage when nil. The global one is not the default, since
	// until it is set it carries nothing.
	Propagator propagation.TextMapPropagator
}

// Telemetry makes decorators, and is safe for concurrent use.
type Telemetry struct {
	tracer        trace.Tracer
	propagator    propagation.TextMapPropagator
	send, process operation
}

// operation is what the conventions say about sending, or about processing.
type operation struct {
	name     string
	kind     attribute.KeyValue
	count    metric.Int64Counter
	duration metric.Float64Histogram
}

// New makes the instruments.
func New(options Options) (*Telemetry, error) {
	if options.Traces == nil {
		options.Traces = otel.GetTracerProvider()
	}
	if options.Metrics == nil {
		options.Metrics = otel.GetMeterProvider()
	}
	if options.Propagator == nil {
		options.Propagator = propagation.NewCompositeTextMapPropagator(propagation.TraceContext{}, propagation.Baggage{})
	}
	meter := options.Metrics.Meter(scope, metric.WithSchemaURL(semconv.SchemaURL))
	seconds := metric.WithExplicitBucketBoundaries(0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10)
	sent, err1 := messagingconv.NewClientSentMessages(meter)
	sending, err2 := messagingconv.NewClientOperationDuration(meter, seconds)
	consumed, err3 := messagingconv.NewClientConsumedMessages(meter)
	processing, err4 := messagingconv.NewProcessDuration(meter, seconds)
	if err := errors.Join(err1, err2, err3, err4); err != nil {
		return nil, fmt.Errorf("making the messaging instruments: %w", err)
	}
	return &Telemetry{
		tracer:     options.Traces.Tracer(scope, trace.WithSchemaURL(semconv.SchemaURL)),
		propagator: options.Propagator,
		send:       operation{"send", semconv.MessagingOperationTypeSend, sent.Inst(), sending.Inst()},
		process:    operation{"process", semconv.MessagingOperationTypeProcess, consumed.Inst(), processing.Inst()},
	}, nil
}

// Inject returns m with ctx's trace in its headers, for a message that passes no decorator, such as
// one in a transaction.
func (t *Telemetry) Inject(ctx context.Context, m message.Message) message.Message {
	m.Headers = m.Headers.With(nil)
	for _, stale := range t.propagator.Fields() {
		delete(m.Headers, stale)
	}
	t.propagator.Inject(ctx, carrier(m.Headers))
	return m
}

// start begins a span. The function that it returns ends it, and records the metrics, once.
func (t *Telemetry) start(ctx context.Context, op operation, kind trace.SpanKind, destination string, m message.Message) (context.Context, func(error)) {
	// These have few values, so they suit metrics too.
	shared := []attribute.KeyValue{
		semconv.MessagingSystemNameRabbitMQ, op.kind, semconv.MessagingOperationName(op.name), semconv.MessagingDestinationName(destination),
	}
	began := time.Now()
	ctx, span := t.tracer.Start(ctx, op.name+" "+destination, trace.WithSpanKind(kind), trace.WithAttributes(shared...))
	if span.IsRecording() {
		span.SetAttributes(describe(m)...)
	}
	var once sync.Once
	return ctx, func(err error) {
		once.Do(func() {
			if err != nil {
				errorType := semconv.ErrorTypeKey.String(rpc.Describe(err).Code)
				shared = append(shared, errorType)
				span.SetAttributes(errorType)
				span.SetStatus(codes.Error, err.Error())
			}
			attributes := metric.WithAttributes(shared...)
			op.count.Add(ctx, 1, attributes)
			op.duration.Record(ctx, time.Since(began).Seconds(), attributes)
			span.End()
		})
	}
}

func describe(m message.Message) []attribute.KeyValue {
	attributes := []attribute.KeyValue{semconv.MessagingMessageBodySize(len(m.Body)), attribute.String("warren.message.type", m.Type)}
	if m.ID != "" {
		attributes = append(attributes, semconv.MessagingMessageID(m.ID))
	}
	if m.CorrelationID != "" {
		attributes = append(attributes, semconv.MessagingMessageConversationID(m.CorrelationID))
	}
	if m.Key != "" {
		attributes = append(attributes, attribute.String("messaging.rabbitmq.destination.routing_key", m.Key))
	}
	if m.Attempt > 0 {
		attributes = append(attributes, attribute.Int("warren.message.attempt", m.Attempt))
	}
	return attributes
}

// carrier lets a propagator read and write headers.
type carrier message.Headers

func (c carrier) Get(name string) string {
	text, _ := message.Headers(c).Text(name)
	return text
}

func (c carrier) Set(name, value string) { c[name] = value }

func (c carrier) Keys() []string { return slices.Collect(maps.Keys(c)) }
