package telemetry_test

import (
	"context"
	"fmt"
	"log"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"example.com/warren/shared/extras/telemetry"
	"example.com/warren/shared/memory"
	"example.com/warren/shared/message"
)

func Example() {
	spans := tracetest.NewSpanRecorder() // a service would export them
	observe, err := telemetry.New(telemetry.Options{Traces: sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))})
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	var broker memory.Broker
	broker.Declare("orders")
	work := message.HandlerFunc(func(context.Context, message.Message) error { stop(); return nil })

	orders := observe.Publisher("orders", broker.Publisher("orders"))
	handler := observe.Handler("orders", work)

	if err = orders.Publish(ctx, message.Message{Type: "order.placed"}); err == nil {
		err = message.Serve(ctx, broker.Subscribe("orders"), handler, 1)
	}
	if err != nil {
		log.Print(err)
		return
	}
	send, process := spans.Ended()[0], spans.Ended()[1]
	fmt.Println(send.Name(), "is the parent of", process.Name()+":", process.Parent().SpanID() == send.SpanContext().SpanID())
	// Output: send orders is the parent of process orders: true
}
