package rabbit

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"example.com/warren/shared/message"
)

// QueueType is how the broker keeps a queue.
type QueueType string

// The queue types.
const (
	// Quorum queues are replicated and on disk, and count redeliveries. They are the default.
	Quorum QueueType = "quorum"
	// Classic queues are on one node's disk.
	Classic QueueType = "classic"
	// Private queues are named by the broker and go with their subscription or its connection, so
	// they miss what is sent meanwhile. Their failures are logged and dropped.
	Private QueueType = "private"
)

// Decode reads the setting: quorum or classic.
func (t *QueueType) Decode(setting string) error {
	if *t = QueueType(strings.ToLower(setting)); *t != Quorum && *t != Classic {
		return errors.New("use quorum or classic")
	}
	return nil
}

// ExchangeKind is how an exchange routes.
type ExchangeKind string

// The exchange kinds.
const (
	Fanout ExchangeKind = "fanout" // to every bound queue
	Direct ExchangeKind = "direct" // to those bound with the message's key
	Topic  ExchangeKind = "topic"  // to those bound with a pattern that matches it
)

// Decode reads the setting: fanout, direct or topic.
func (k *ExchangeKind) Decode(setting string) error {
	if *k = ExchangeKind(strings.ToLower(setting)); *k != Fanout && *k != Direct && *k != Topic {
		return errors.New("use fanout, direct or topic")
	}
	return nil
}

// Exchange is a durable exchange. One with no Kind is somebody else's: it is used and never declared.
type Exchange struct {
	Name string
	Kind ExchangeKind
	Args message.Headers
}

// Binding feeds a queue from an exchange.
type Binding struct {
	Exchange Exchange
	Key      string
}

// Queue is a durable queue, unless its Type is Private. A subscription parks the messages that fail
// for good in NAME.parked.
type Queue struct {
	Name     string
	Type     QueueType
	Args     message.Headers // further x-arguments; never let them depend on the broker's version
	Bindings []Binding
	// Retries are the delays before the second attempt, the third and so on. Each has a queue,
	// NAME.retry.DELAY, since the broker expires messages only at the head of a queue.
	Retries []time.Duration
	// DropFailures logs and drops what fails, and does without retry and parked queues.
	DropFailures bool
}

// NoDeliveryLimit is an x-delivery-limit that is never reached. From 4.0 a quorum queue without one
// drops a message after 21 deliveries, and on 3.13 a limit of -1 drops it after one.
const NoDeliveryLimit = math.MaxInt32

// WithRetries returns q with these Retries.
func (q Queue) WithRetries(delays []time.Duration) Queue {
	q.Retries = delays
	return q
}

// BoundTo returns q, also bound to the exchange with each key, or with the empty key if none is given.
func (q Queue) BoundTo(exchange Exchange, keys ...string) Queue {
	if len(keys) == 0 || exchange.Kind == Fanout {
		keys = []string{""}
	}
	q.Bindings = slices.Clone(q.Bindings)
	for _, key := range keys {
		q.Bindings = append(q.Bindings, Binding{exchange, key})
	}
	return q
}

// Parked is the queue in which q's failures end up.
func (q Queue) Parked() Queue {
	return Queue{Name: q.Name + ".parked", Args: message.Headers{"x-delivery-limit": NoDeliveryLimit}, DropFailures: true}
}

// retry is the queue that holds a message for delay, and then sends it back to q.
func (q Queue) retry(delay time.Duration) Queue {
	name := strings.Replace(strings.Replace(delay.String(), "m0s", "m", 1), "h0m", "h", 1)
	return Queue{Name: q.Name + ".retry." + name, Args: message.Headers{
		"x-message-ttl":             milliseconds(delay),
		"x-dead-letter-exchange":    "",
		"x-dead-letter-routing-key": q.Name,
		"x-dead-letter-strategy":    "at-least-once",
		"x-overflow":                "reject-publish", // without it the strategy falls back to at-most-once
	}}
}

// String names the queue for an error or a log.
func (q Queue) String() string {
	if q.Type == Private {
		return "a private queue"
	}
	return fmt.Sprintf("queue %q", q.Name)
}

func (q Queue) parks() bool { return q.Type != Private && !q.DropFailures }

func (q Queue) queueType() QueueType { return cmp.Or(q.Type, Quorum) }

// forFailures lists the retry and parked queues that a subscription to q needs.
func (q Queue) forFailures() []Queue {
	if !q.parks() {
		return nil
	}
	queues := []Queue{q.Parked()}
	for _, delay := range q.Retries {
		queues = append(queues, q.retry(delay))
	}
	return queues
}

// Route is where a publisher or a caller sends.
type Route struct {
	Exchange  Exchange // the default exchange, which routes by queue name, when zero
	Key       string   // the routing key; when empty, each message's own
	Queues    []Queue  // declared first, so that messages wait for a receiver that starts late
	Broadcast bool     // it is no error when no queue takes a message
}

// ToQueue is the route straight to a queue, which it declares.
func ToQueue(q Queue) Route {
	return Route{Key: q.Name, Queues: []Queue{q}}
}

// Replies is the route for a server's answers: each goes where its key says, if anyone still waits.
func Replies() Route {
	return Route{Broadcast: true}
}

// milliseconds rounds up, so that nothing happens early.
func milliseconds(d time.Duration) int64 {
	return int64((d + time.Millisecond - 1) / time.Millisecond)
}
