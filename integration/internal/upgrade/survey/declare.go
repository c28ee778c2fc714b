package survey

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/errgroup"

	"example.com/warren/integration/internal/upgrade/definitions"
	"example.com/warren/integration/internal/upgrade/site"
)

// workers is how many connections share the work on the user's objects.
const workers = 8

// Declare declares the exchanges, queues and bindings among the objects over AMQP, as a client does.
// A binding is not blamed for a queue or exchange that is missing.
func Declare(ctx context.Context, s *site.Site, objects []definitions.Object) (Refusals, error) {
	all, set := Refusals{}, definitions.Set{Objects: objects}
	for _, kind := range []definitions.Kind{definitions.Exchange, definitions.Queue, definitions.Binding} {
		refusals, err := each(ctx, s, set.Of(kind), declare)
		if err != nil {
			return nil, fmt.Errorf("declaring the %s on %s: %w", kind, s.Version(), err)
		}
		maps.Copy(all, refusals)
	}
	return all, nil
}

func declare(ch *amqp.Channel, o definitions.Object) (err error) {
	const exclusive, noWait = false, false
	arguments := amqpTable(o.Settings())
	switch source, destination := o.Ends(); {
	case o.Kind == definitions.Exchange:
		err = ch.ExchangeDeclare(o.Name(), o.Text("type"), o.Flag("durable"), o.Flag("auto_delete"), o.Flag("internal"), noWait, arguments)
	case o.Kind == definitions.Queue:
		_, err = ch.QueueDeclare(o.Name(), o.Flag("durable"), o.Flag("auto_delete"), exclusive, noWait, arguments)
	case destination.Kind == definitions.Exchange:
		err = ch.ExchangeBind(destination.Name, o.Text("routing_key"), source.Name, noWait, arguments)
	default:
		err = ch.QueueBind(destination.Name, o.Text("routing_key"), source.Name, noWait, arguments)
	}
	if refusal, ok := errors.AsType[*amqp.Error](err); ok && refusal.Code == amqp.NotFound && o.Kind == definitions.Binding {
		return nil
	}
	return err
}

// each calls use for every object, several at a time, on a channel in the object's vhost.
// A refusal is recorded and the work goes on; any other error ends it.
func each(ctx context.Context, s *site.Site, objects []definitions.Object, use func(*amqp.Channel, definitions.Object) error) (Refusals, error) {
	var mu sync.Mutex
	refusals := Refusals{}
	group, ctx := errgroup.WithContext(ctx)
	for first := range min(workers, len(objects)) {
		group.Go(func() error {
			session := s.Session(ctx)
			defer session.Close()
			for i := first; i < len(objects); i += workers {
				o := objects[i]
				err := session.Do(o.VHost(), func(ch *amqp.Channel) error { return use(ch, o) })
				if reason, refused := site.Refused(err); refused {
					mu.Lock()
					refusals[o.ID()] = reason
					mu.Unlock()
				} else if err != nil {
					return fmt.Errorf("%s: %w", o.ID(), err)
				}
			}
			return nil
		})
	}
	return refusals, group.Wait()
}

// amqpTable gives JSON values the AMQP types that a client would.
func amqpTable(table definitions.Table) amqp.Table {
	converted := make(amqp.Table, len(table))
	for key, value := range table {
		converted[key] = amqpValue(value)
	}
	return converted
}

func amqpValue(value any) any {
	switch value := value.(type) {
	case json.Number:
		if whole, err := value.Int64(); err == nil {
			return whole
		}
		fraction, _ := value.Float64()
		return fraction
	case map[string]any:
		return amqpTable(value)
	case []any:
		list := make([]any, len(value))
		for i, item := range value {
			list[i] = amqpValue(item)
		}
		return list
	}
	return value
}
