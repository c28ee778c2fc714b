package extras_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"example.com/warren/shared/extras/processors"
	"example.com/warren/shared/message"
	"example.com/warren/shared/sample"
)

func TestProcessorsAreTriedInOrderUntilOneTakesTheMessage(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	first, second := newInbox(), newInbox()
	var chain processors.Chain
	must(t, chain.Add("picky", message.HandlerFunc(func(ctx context.Context, m message.Message) error {
		switch m.ID {
		case "for the first":
			return first.Handle(ctx, m)
		case "failing":
			return errors.New("no tea")
		}
		return processors.ErrDeclined
	})))
	var mux message.Mux
	message.Handle(&mux, func(ctx context.Context, m message.Message, _ sample.OrderPlaced) error { return second.Handle(ctx, m) })
	must(t, chain.Add("orders", &mux))
	s.serve(s.subscribe(1), &chain, 1)

	for complaint, m := range map[string]message.Message{
		`processor "picky": no tea`: order("failing"),
		"no processor took it":      {ID: "for nobody", Type: "order.lost"},
	} {
		s.publish(m)
		if id, reason := s.parked(); id != m.ID || !strings.Contains(reason, complaint) {
			t.Errorf("parked %s: %s; want %s", id, reason, complaint)
		}
	}
	s.publish(order("for the first"), order("for the second"))
	s.expectInOrder(first, "for the first")
	s.expectInOrder(second, "for the second")
}
