package endpoint

import (
	"cmp"

	"example.com/warren/shared/memory"
	"example.com/warren/shared/message"
	"example.com/warren/shared/rabbit"
)

// transport turns settings into topology.
type transport interface {
	publisher(Settings) message.Publisher
	subscribe(s Settings, prefetch int) message.Subscription
	poll(Settings) message.Poller
}

type onRabbit struct{ client *rabbit.Client }

func (t onRabbit) publisher(s Settings) message.Publisher {
	if s.Exchange == "" {
		return t.client.Publisher(rabbit.ToQueue(t.queue(s)))
	}
	route := rabbit.Route{Exchange: t.exchange(s), Key: s.RoutingKey, Broadcast: s.Queue == "" && s.ExchangeKind == rabbit.Fanout}
	if s.Queue != "" {
		route.Queues = []rabbit.Queue{t.queue(s)}
	}
	return t.client.Publisher(route)
}

func (t onRabbit) subscribe(s Settings, prefetch int) message.Subscription {
	return t.client.Subscribe(t.queue(s), rabbit.Prefetch(prefetch))
}

func (t onRabbit) poll(s Settings) message.Poller { return t.client.Poll(t.queue(s)) }

func (onRabbit) exchange(s Settings) rabbit.Exchange {
	return rabbit.Exchange{Name: s.Exchange, Kind: s.ExchangeKind}
}

func (t onRabbit) queue(s Settings) rabbit.Queue {
	queue := rabbit.Queue{Name: s.Queue, Type: s.QueueType, Retries: s.RetryDelays}
	if s.Queue == "" {
		queue = rabbit.Queue{Type: rabbit.Private}
	}
	if s.Exchange == "" {
		return queue
	}
	return queue.BoundTo(t.exchange(s), cmp.Or(s.RoutingKey, "#"))
}

type inMemory struct{ broker *memory.Broker }

func (t inMemory) publisher(s Settings) message.Publisher {
	if s.Queue != "" {
		t.declare(s)
	}
	if s.Exchange == "" {
		return t.broker.Publisher(s.Queue)
	}
	return t.broker.Broadcaster(s.Exchange)
}

func (t inMemory) subscribe(s Settings, _ int) message.Subscription {
	if s.Queue == "" {
		return t.broker.Listen(s.Exchange)
	}
	t.declare(s)
	return t.broker.Subscribe(s.Queue)
}

func (t inMemory) poll(s Settings) message.Poller {
	t.declare(s)
	return t.broker.Poll(s.Queue)
}

func (t inMemory) declare(s Settings) {
	t.broker.Declare(s.Queue, s.RetryDelays...)
	if s.Exchange != "" {
		t.broker.Bind(s.Queue, s.Exchange)
	}
}
