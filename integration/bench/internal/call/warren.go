package call

import (
	"context"

	"example.com/warren/integration/bench/internal/measure"
	"example.com/warren/shared/message"
	"example.com/warren/shared/rabbit"
	"example.com/warren/shared/rpc"
)

// Warren is rpc.Server, by the settings workers and prefetch, and callers that share one rabbit.Caller.
func Warren(ctx context.Context, t *measure.Trial, shape Shape) (Ask, error) {
	serving, calling := rabbit.New(rabbit.Config{URL: t.URL}), rabbit.New(rabbit.Config{URL: t.URL})
	t.Defer(serving.Close)
	t.Defer(calling.Close)

	requests := serving.Subscribe(rabbit.Queue{Name: queue, Type: shape.QueueType, DropFailures: true}, rabbit.Prefetch(t.Settings["prefetch"]))
	server := rpc.NewServer(serving.Publisher(rabbit.Replies()))
	rpc.Handle(server, func(_ context.Context, _ message.Message, q question) (message.Body, error) { return q.answer(), nil })
	t.Go(func() error { return message.Serve(ctx, requests, server, t.Settings["workers"]) })

	caller := calling.Caller(rabbit.Route{Key: queue})
	return func(ctx context.Context, _ int, q question) (answer, error) { return rpc.Ask[answer](ctx, caller, q) }, nil
}
