package conformance

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"example.com/warren/integration/internal/testenv"
	"example.com/warren/shared/message"
	"example.com/warren/shared/rpc"
)

func echo(_ context.Context, _ message.Message, n note) (message.Body, error) {
	return receipt{For: n.Text}, nil
}

func startServer(ctx context.Context, t *testing.T, tr transport) *rpc.Server {
	server := rpc.NewServer(tr.replies())
	serve(ctx, t, tr.subscribe("rpc"), server, 8)
	return server
}

func TestEachOfManyCallsGetsItsOwnReply(t *testing.T) {
	onBoth(t, func(ctx context.Context, t *testing.T, tr transport) {
		rpc.Handle(startServer(ctx, t, tr), echo)
		rpc.Handle(startServer(ctx, t, tr), echo)
		caller := tr.caller("rpc")
		var calls sync.WaitGroup
		for i := range 200 {
			calls.Go(func() {
				text := strconv.Itoa(i)
				if reply, err := rpc.Ask[receipt](ctx, caller, note{text}); err != nil || reply.For != text {
					t.Errorf("call %s got %+v, %v", text, reply, err)
				}
			})
		}
		calls.Wait()
	})
}

func TestAServersFailureIsATypedError(t *testing.T) {
	onBoth(t, func(ctx context.Context, t *testing.T, tr transport) {
		server, caller := startServer(ctx, t, tr), tr.caller("rpc")
		check := func(text, code string) {
			t.Helper()
			_, err := rpc.Ask[receipt](ctx, caller, note{text})
			if remote, ok := errors.AsType[*rpc.Error](err); !ok || remote.Code != code || errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("%s: got %v, want code %s", text, err, code)
			}
		}
		check("before the handler is added", "unknown_type")
		rpc.Handle(server, func(_ context.Context, _ message.Message, n note) (message.Body, error) {
			switch n.Text {
			case "panic":
				panic("boom")
			case "own code":
				return nil, &rpc.Error{Code: "sold_out"}
			case "nothing":
				return nil, nil
			}
			return nil, context.DeadlineExceeded
		})
		check("panic", "panic")
		check("own code", "sold_out")
		check("nothing", "failed")
		check("a timeout inside the handler", "failed")
		server.Remove("note")
		check("after it is removed", "unknown_type")
	})
}

func TestTheCallersDeadlineEndsTheCallAndTheHandler(t *testing.T) {
	onBoth(t, func(ctx context.Context, t *testing.T, tr transport) {
		server, caller := startServer(ctx, t, tr), tr.caller("rpc")
		rpc.Handle(server, echo)
		_, err := rpc.Ask[receipt](ctx, caller, note{"opens the channel"})
		testenv.Must(t, err)

		var started atomic.Bool
		ended := make(chan error, 2)
		rpc.Handle(server, func(ctx context.Context, _ message.Message, _ note) (message.Body, error) {
			started.Store(true)
			<-ctx.Done()
			ended <- ctx.Err()
			return nil, ctx.Err()
		})
		// On a busy machine a request may expire before its handler starts.
		for limit := 500 * time.Millisecond; !started.Load() && ctx.Err() == nil; limit *= 2 {
			short, cancel := context.WithTimeout(ctx, limit)
			_, err := rpc.Ask[receipt](short, caller, note{})
			cancel()
			if !errors.Is(err, context.DeadlineExceeded) || rpc.Describe(err).Code != "timeout" {
				t.Fatalf("the call ended with %v", err)
			}
		}
		testenv.Must(t, ctx.Err())
		if err := <-ended; !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("the handler ended with %v", err)
		}
	})
}

func TestACallToNoQueueIsUnroutable(t *testing.T) {
	onBoth(t, func(ctx context.Context, t *testing.T, tr transport) {
		if _, err := rpc.Ask[receipt](ctx, tr.caller("nowhere"), note{}); !errors.Is(err, message.ErrUnroutable) {
			t.Errorf("got %v", err)
		}
	})
}
