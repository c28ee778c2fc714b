package message

import "context"

// Publisher stores messages at one destination, and is safe for concurrent use. Do not change a
// message's body after handing it over.
type Publisher interface {
	// Publish returns nil once the message is stored, and returns by ctx's deadline in any case.
	Publish(ctx context.Context, m Message) error
	// PublishAsync waits only for room in the window of unconfirmed messages. One goroutine's
	// messages are sent in the order of its calls.
	PublishAsync(ctx context.Context, m Message) (Receipt, error)
}

// Receipt stands for a message on its way to the broker.
type Receipt interface {
	// Wait returns what Publish would have. If ctx ends first, the message is not sent again.
	Wait(ctx context.Context) error
}

// Caller sends requests and matches replies to them by correlation id, which it makes up for a
// request that has none. It is safe for concurrent use, and never sends a request twice.
type Caller interface {
	// Call returns the reply, and returns by ctx's deadline in any case.
	Call(ctx context.Context, request Message) (Message, error)
	// CallAsync is to Call what PublishAsync is to Publish. Always wait for what it returns.
	CallAsync(ctx context.Context, request Message) (PendingReply, error)
}

// PendingReply stands for a call in flight.
type PendingReply interface {
	// Wait returns what Call would have. Call it once.
	Wait(ctx context.Context) (Message, error)
}

// Subscription yields the messages of one queue, and is safe for concurrent use.
type Subscription interface {
	// Next waits for a delivery, through any outage. Its error is ctx's, or else final.
	// Settle each delivery without waiting for later ones: the next may be held back until then.
	Next(ctx context.Context) (Delivery, error)
	// Close leaves the queue, and gives back every delivery that is not settled.
	Close() error
}

// Poller takes the messages of one queue singly and on request, so that it borrows none ahead of
// need. It is safe for concurrent use.
type Poller interface {
	// Take is Subscription.Next, except that it returns ErrEmpty when no message is waiting.
	Take(ctx context.Context) (Delivery, error)
	// Close gives back every delivery that is not settled.
	Close() error
}

// Delivery is a message on loan from its queue. The first Ack or Fail settles it.
type Delivery interface {
	Message() Message
	// Ack removes the message from its queue. If the connection was lost, the message comes again.
	Ack()
	// Fail stores the message for a later attempt or parks it, and then acknowledges it. If it
	// returns an error, the delivery is not settled.
	Fail(ctx context.Context, reason error) error
}

// Handler does a message's work. Nil acknowledges the message, an error has it retried, and a
// Permanent error parks it. A message can come more than once.
type Handler interface {
	Handle(ctx context.Context, m Message) error
}

// HandlerFunc makes a Handler of a function.
type HandlerFunc func(ctx context.Context, m Message) error

// Handle calls f.
func (f HandlerFunc) Handle(ctx context.Context, m Message) error { return f(ctx, m) }
