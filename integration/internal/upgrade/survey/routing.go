package survey

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/warren/integration/internal/upgrade/definitions"
	"example.com/warren/integration/internal/upgrade/site"
)

// An exchange with thousands of keys and thousands of catch-all bindings would get millions of
// deliveries, so its keys are thinned out to about deliveryBudget, though never below fewestSamples.
const (
	deliveryBudget = 50_000
	fewestSamples  = 20
)

// patience is how long a broker may take over one message.
const patience = time.Minute

// sample names a message whose routing is compared.
type sample struct {
	exchange     definitions.ID
	key, headers string
}

func (s sample) String() string {
	return strings.TrimSuffix(fmt.Sprintf("key %q with headers %s", s.key, s.headers), " with headers {}")
}

// trials holds the messages to publish to one exchange, each with its headers.
type trials map[sample]definitions.Table

// samples makes a message to match each binding, and one for each exchange that matches none,
// which shows the alternate exchange. Equal definitions give equal samples.
func (v *Survey) samples(set definitions.Set) map[definitions.ID]trials {
	bindings := map[definitions.ID][]definitions.Object{}
	for _, exchange := range set.Of(definitions.Exchange) {
		bindings[exchange.ID()] = nil
	}
	for _, binding := range set.Of(definitions.Binding) {
		source, _ := binding.Ends()
		bindings[source] = append(bindings[source], binding)
	}
	all := map[definitions.ID]trials{}
	for exchange, bound := range bindings {
		if kind := v.applied[exchange].Type; definitions.RoutesByBindings(kind) && !v.applied[exchange].Internal {
			all[exchange] = trialsFor(exchange, kind, bound)
		}
	}
	return all
}

var (
	longestMatch  = strings.NewReplacer("*", "x", "#", "x.y")
	shortestMatch = strings.NewReplacer("*", "x", ".#", "", "#.", "", "#", "")
)

func trialsFor(exchange definitions.ID, kind string, bindings []definitions.Object) trials {
	catchAlls := 1
	for _, binding := range bindings {
		if key := binding.Text("routing_key"); kind == "fanout" || kind == "headers" || strings.IndexAny(key, "*#") == 0 {
			catchAlls++
		}
	}
	stride := len(bindings)/max(deliveryBudget/catchAlls, fewestSamples) + 1
	found := trials{{exchange, "warren.unbound", "{}"}: nil}
	for i := 0; i < len(bindings); i += stride {
		keys, headers := []string{bindings[i].Text("routing_key")}, bindings[i].Settings().Without("x-match", "CC", "BCC")
		if kind == "topic" {
			keys = []string{longestMatch.Replace(keys[0]), shortestMatch.Replace(keys[0])}
		}
		for _, key := range keys {
			if len(key) <= definitions.LongestName {
				found[sample{exchange, key, headers.String()}] = headers
			}
		}
	}
	return found
}

// route publishes the samples and returns the queues that each one reached. It reads them from the broker's
// firehose tracer, which is right even about a queue that drops or dead-letters the message at once.
func route(ctx context.Context, s *site.Site, samples map[definitions.ID]trials) (map[sample][]string, error) {
	routes := map[sample][]string{}
	if len(samples) == 0 {
		return routes, nil
	}
	if err := s.Eval(ctx, startTracing, new([]string)); err != nil {
		return nil, err
	}
	session := s.Session(ctx)
	defer session.Close()
	for _, exchange := range slices.SortedFunc(maps.Keys(samples), func(a, b definitions.ID) int { return strings.Compare(a.VHost, b.VHost) }) {
		err := session.Do(exchange.VHost, func(ch *amqp.Channel) error { return follow(ctx, ch, samples[exchange], routes) })
		if err != nil {
			return nil, fmt.Errorf("following messages through %s on %s: %w", exchange, s.Version(), err)
		}
	}
	return routes, s.Eval(ctx, stopTracing, new([]string))
}

// These are rabbitmqctl trace_on and trace_off, for every vhost in one call. A trace names all its queues in one
// header, which must fit one frame, so frame_max is lifted meanwhile.
const (
	startTracing = `
		persistent_term:put(warren_frame_max, application:get_env(rabbit, frame_max, 131072)),
		application:set_env(rabbit, frame_max, 64 * 1024 * 1024),
		[ok = rabbit_trace:start(VHost) || VHost <- rabbit_vhost:list_names()]`
	stopTracing = `
		application:set_env(rabbit, frame_max, persistent_term:get(warren_frame_max)),
		[ok = rabbit_trace:stop(VHost) || VHost <- rabbit_vhost:list_names()]`
)

// follow publishes one message at a time, so that no length limit in the user's policies can drop a trace.
func follow(ctx context.Context, ch *amqp.Channel, messages trials, routes map[sample][]string) error {
	traces, err := tap(ch)
	if err != nil {
		return err
	}
	for message, headers := range messages {
		id := rand.Text()
		err := ch.PublishWithContext(ctx, message.exchange.Name, message.key, false, false, amqp.Publishing{Headers: amqpTable(headers), Body: []byte(id)})
		if err != nil {
			return err
		}
		if routes[message], err = routedQueues(traces, id); err != nil {
			return err
		}
	}
	return nil
}

func tap(ch *amqp.Channel) (<-chan amqp.Delivery, error) {
	const durable, autoDelete, exclusive, autoAck = false, true, true, true
	queue, err := ch.QueueDeclare("", durable, autoDelete, exclusive, false, amqp.Table{"x-queue-type": Classic})
	if err != nil {
		return nil, err
	}
	if err := ch.QueueBind(queue.Name, "publish.#", "amq.rabbitmq.trace", false, nil); err != nil {
		return nil, err
	}
	return ch.Consume(queue.Name, "", autoAck, exclusive, false, false, nil)
}

func routedQueues(traces <-chan amqp.Delivery, id string) ([]string, error) {
	for deadline := time.After(patience); ; {
		select {
		case <-deadline:
			return nil, errors.New("the tracer did not report the message")
		case trace, open := <-traces:
			if !open {
				return nil, errors.New("the broker closed the channel")
			}
			if string(trace.Body) != id {
				continue
			}
			names, listed := trace.Headers["routed_queues"].([]any)
			if !listed {
				return nil, errors.New("the tracer did not say where the message went")
			}
			queues := make([]string, len(names))
			for i, name := range names {
				queues[i] = fmt.Sprint(name)
			}
			slices.Sort(queues)
			return slices.Compact(queues), nil
		}
	}
}
