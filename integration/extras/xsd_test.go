//go:build libxml2

package extras_test

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"example.com/warren/shared/extras/xsd"
	"example.com/warren/shared/message"
	"example.com/warren/shared/rabbit"
	"example.com/warren/shared/sample"
)

func TestInvalidXMLIsRefusedOnSendAndParkedOnReceipt(t *testing.T) {
	t.Parallel()
	s, got := newShop(t), newInbox()
	schema, err := xsd.ReadFS(os.DirFS("../../shared/extras/xsd/testdata"), "order.xsd")
	must(t, err)
	valid, err1 := message.NewAs(message.XML, sample.OrderPlaced{Quantity: 1})
	invalid, err2 := message.NewAs(message.XML, sample.OrderPlaced{Quantity: 0})
	must(t, errors.Join(err1, err2))
	const complaint = "Element 'quantity': '0' is not a valid value"

	publisher := schema.Publisher(s.client.Publisher(rabbit.ToQueue(orders)))
	_, asyncErr := publisher.PublishAsync(s.ctx, invalid)
	for _, err := range []error{publisher.Publish(s.ctx, invalid), asyncErr} {
		if !errors.Is(err, message.ErrInvalid) || !strings.Contains(err.Error(), complaint) {
			t.Errorf("sending: got %v", err)
		}
	}
	must(t, publisher.Publish(s.ctx, valid))
	s.expectIn("orders", valid.ID)

	s.publish(invalid, valid)
	s.serve(s.client.Subscribe(orders.WithRetries([]time.Duration{time.Hour}), 1), schema.Handler(got), 1)
	s.expectInOrder(got, valid.ID)
	if id, reason := s.parked(); id != invalid.ID || !strings.Contains(reason, complaint) {
		t.Errorf("parked %s: %s", id, reason)
	}
}
