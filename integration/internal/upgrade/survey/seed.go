package survey

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/warren/integration/internal/upgrade/definitions"
	"example.com/warren/integration/internal/upgrade/site"
)

const (
	seedsPerQueue = 3
	seedBody      = "warren"
	// lastChance is how long to wait for a message beyond a queue's stated depth, which lags for a stream or a new leader.
	lastChance = 10 * time.Second
)

// Seeds are confirmed messages that wait in the user's queues while the cluster is upgraded.
type Seeds struct {
	// Skipped says why each queue that was offered no message was not, and Refused why one took none.
	Skipped map[definitions.ID]string
	Refused Refusals

	survey *Survey
	queues []definitions.Object
	mu     sync.Mutex
	ids    map[definitions.ID][]string
}

// Seed empties the queues, and puts a few messages in each one that is bound to keep them.
// It leaves empty the queues in spare, which says why.
func (v *Survey) Seed(ctx context.Context, s *site.Site, set definitions.Set, spare map[definitions.ID]string) (*Seeds, error) {
	seeds := &Seeds{Skipped: map[definitions.ID]string{}, Refused: Refusals{}, survey: v, ids: map[definitions.ID][]string{}}
	present := slices.DeleteFunc(set.Of(definitions.Queue), func(o definitions.Object) bool { return v.Live(o).Type == "" })
	for _, queue := range present {
		if _, reason := room(v.Live(queue)); reason != "" {
			seeds.Skipped[queue.ID()] = reason
		} else if spare[queue.ID()] == "" {
			seeds.queues = append(seeds.queues, queue)
		}
	}
	maps.Copy(seeds.Skipped, spare)
	// Every queue is emptied first: a leftover that expired later could push a seed out of a full dead-letter queue.
	if _, err := each(ctx, s, present, seeds.purge); err != nil {
		return nil, fmt.Errorf("emptying the queues: %w", err)
	}
	refusals, err := each(ctx, s, seeds.queues, func(ch *amqp.Channel, o definitions.Object) error { return seeds.plant(ctx, ch, o) })
	if err != nil {
		return nil, fmt.Errorf("putting messages in the queues: %w", err)
	}
	seeds.queues = slices.DeleteFunc(seeds.queues, func(o definitions.Object) bool {
		if len(seeds.ids[o.ID()]) == 0 {
			seeds.Refused[o.ID()] = cmp.Or(refusals[o.ID()], "it confirmed no message")
		}
		return len(seeds.ids[o.ID()]) == 0
	})
	return seeds, nil
}

// room returns how many seeds the queue will keep for a whole rehearsal, or why it will keep none.
func room(queue Live) (int64, string) {
	n := int64(seedsPerQueue)
	if length, set := queue.Limit("max-length"); set {
		n = min(n, length)
	}
	if bytes, set := queue.Limit("max-length-bytes"); set {
		n = min(n, bytes/int64(len(seedBody)))
	}
	switch {
	case !queue.Flag("durable"):
		return 0, "it is not durable, so any restart empties it"
	case queue.tooShort("message-ttl"):
		return 0, "its messages expire in under an hour"
	case queue.tooShort("expires"):
		return 0, "it expires in under an hour"
	case n <= 0:
		return 0, "its length limit leaves no room"
	}
	return n, ""
}

func (s *Seeds) purge(ch *amqp.Channel, queue definitions.Object) (err error) {
	if !s.survey.Live(queue).Is(Stream) {
		_, err = ch.QueuePurge(queue.Name(), false)
	}
	return err
}

func (s *Seeds) plant(ctx context.Context, ch *amqp.Channel, queue definitions.Object) error {
	if err := ch.Confirm(false); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	confirms := map[string]*amqp.DeferredConfirmation{}
	for n, _ := room(s.survey.Live(queue)); n > 0; n-- {
		message := amqp.Publishing{MessageId: rand.Text(), DeliveryMode: amqp.Persistent, Body: []byte(seedBody)}
		confirm, err := ch.PublishWithDeferredConfirmWithContext(ctx, "", queue.Name(), false, false, message)
		if err != nil {
			return err
		}
		confirms[message.MessageId] = confirm
	}
	for id, confirm := range confirms {
		if stored, err := confirm.WaitContext(ctx); err != nil {
			return err
		} else if stored {
			s.mu.Lock()
			s.ids[queue.ID()] = append(s.ids[queue.ID()], id)
			s.mu.Unlock()
		}
	}
	return nil
}

// Count returns the number of queues that hold seeds, and of seeds.
func (s *Seeds) Count() (queues, messages int) {
	for _, ids := range s.ids {
		messages += len(ids)
	}
	return len(s.queues), messages
}

// Loss is what one queue failed to give back.
type Loss struct {
	Missing, Of int
	Refusal     string // why the queue could not be read, if it could not
}

// Collect takes the seeds out again, and returns the queues that did not have all of theirs intact.
func (s *Seeds) Collect(ctx context.Context, from *site.Site) (map[definitions.ID]Loss, error) {
	owed := map[definitions.ID]map[string]bool{} // each inner map belongs to the one worker that reads its queue
	for queue, ids := range s.ids {
		owed[queue] = map[string]bool{}
		for _, id := range ids {
			owed[queue][id] = true
		}
	}
	refusals, err := each(ctx, from, s.queues, func(ch *amqp.Channel, o definitions.Object) error {
		return take(ch, s.survey.Live(o), owed[o.ID()])
	})
	if err != nil {
		return nil, fmt.Errorf("reading the messages in the queues: %w", err)
	}
	losses := map[definitions.ID]Loss{}
	for queue, missing := range owed {
		if len(missing) > 0 {
			losses[queue] = Loss{len(missing), len(s.ids[queue]), refusals[queue]}
		}
	}
	return losses, nil
}

// take reads a queue until nothing is owed or nothing is left, and strikes off the ids that it finds.
func take(ch *amqp.Channel, queue Live, owed map[string]bool) error {
	next, err := reader(ch, queue)
	for err == nil && len(owed) > 0 {
		var delivery amqp.Delivery
		var more bool
		if delivery, more, err = next(); !more {
			break
		}
		if string(delivery.Body) == seedBody {
			delete(owed, delivery.MessageId)
		}
		err = delivery.Ack(false)
	}
	return err
}

// reader returns a function that yields a queue's messages. It polls a classic queue, which a consumer's
// leaving may delete, and consumes from the others, which do not all allow polling.
func reader(ch *amqp.Channel, queue Live) (func() (amqp.Delivery, bool, error), error) {
	if queue.Is(Classic) {
		return func() (amqp.Delivery, bool, error) { return ch.Get(queue.Name(), false) }, nil
	}
	state, err := ch.QueueDeclarePassive(queue.Name(), true, false, false, false, nil)
	if err != nil {
		return nil, err
	}
	arguments := amqp.Table{}
	if queue.Is(Stream) {
		arguments["x-stream-offset"] = "first"
	}
	if err := ch.Qos(100, 0, false); err != nil {
		return nil, err
	}
	deliveries, err := ch.Consume(queue.Name(), "", false, false, false, false, arguments)
	return func() (delivery amqp.Delivery, more bool, _ error) {
		wait := patience
		if state.Messages--; state.Messages < 0 {
			wait = lastChance
		}
		select {
		case delivery, more = <-deliveries:
		case <-time.After(wait):
		}
		return delivery, more, nil
	}, err
}
