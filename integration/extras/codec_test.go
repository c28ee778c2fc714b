package extras_test

import (
	"testing"
	"time"

	"github.com/google/uuid"
	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/warren/shared/message"
	"example.com/warren/shared/sample"
)

type shipment struct {
	ID   uuid.UUID `json:"id" xml:"id,attr"`
	Due  time.Time `json:"due" xml:"due"`
	Note string    `json:"note" xml:"note"`
}

func (shipment) MessageType() string { return "shipment" }

// These marshal themselves as text.
type (
	ticket struct{ uuid.UUID }
	moment struct{ time.Time }
)

func (ticket) MessageType() string { return "ticket" }
func (moment) MessageType() string { return "moment" }

func roundTrip[T message.Body](s *shop, from inbox, contentType string, body T) T {
	s.tb.Helper()
	m, err := message.NewAs(contentType, body)
	must(s.tb, err)
	s.publish(m)
	got, err := message.Decode[T](s.next(from))
	must(s.tb, err)
	return got
}

func TestUUIDsTimesAndTextSurviveEachCodec(t *testing.T) {
	t.Parallel()
	s, got := newShop(t), newInbox()
	s.serve(s.subscribe(1), got, 1)
	const due = "2031-03-30T02:30:00.123456789+05:45"
	at, err := time.Parse(time.RFC3339Nano, due)
	must(t, err)
	sent := shipment{uuid.New(), at, " <thé> & \"緑茶\"\r\n"}

	for _, contentType := range []string{message.JSON, message.XML, "application/vnd.shop+xml; charset=utf-8"} {
		if back := roundTrip(s, got, contentType, sent); back.ID != sent.ID || back.Note != sent.Note || back.Due.Format(time.RFC3339Nano) != due {
			t.Errorf("%s: got %+v, want %+v", contentType, back, sent)
		}
	}
	if back := roundTrip(s, got, message.Text, ticket{sent.ID}); back.UUID != sent.ID {
		t.Errorf("got the UUID %s, want %s", back, sent.ID)
	}
	if back := roundTrip(s, got, message.Text, moment{at}); back.Format(time.RFC3339Nano) != due {
		t.Errorf("got the time %s, want %s", back, due)
	}

	latin1 := `<?xml version="1.0" encoding="ISO-8859-1"?><order><item>th` + "\xe9" + `</item></order>`
	must(t, s.bare.Publish(s.ctx, "", "orders", amqp.Publishing{ContentType: "text/xml", Body: []byte(latin1)}))
	if back, err := message.Decode[sample.OrderPlaced](s.next(got)); err != nil || back.Item != "thé" {
		t.Errorf("from another client: got %+v and %v", back, err)
	}
}
