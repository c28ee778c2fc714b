// Package sample holds the message types of the example programs. Replace them with your own.
package sample

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"example.com/warren/shared/message"
)

// OrderPlaced says that an item was ordered.
type OrderPlaced struct {
	Order    Reference `json:"order" xml:"order"`
	Item     string    `json:"item" xml:"item"`
	Quantity int       `json:"quantity" xml:"quantity"`
	Experiment
}

// MessageType implements message.Body.
func (OrderPlaced) MessageType() string { return "order.placed" }

// OrderCancelled says that an order was withdrawn.
type OrderCancelled struct {
	Order  Reference `json:"order" xml:"order"`
	Reason string    `json:"reason" xml:"reason"`
	Experiment
}

// MessageType implements message.Body.
func (OrderCancelled) MessageType() string { return "order.cancelled" }

// QuoteRequest asks for a price.
type QuoteRequest struct {
	Item     string `json:"item" xml:"item"`
	Quantity int    `json:"quantity" xml:"quantity"`
	Experiment
}

// MessageType implements message.Body.
func (QuoteRequest) MessageType() string { return "quote.request" }

// QuoteOffered answers a QuoteRequest with a price.
type QuoteOffered struct {
	TotalCents int64  `json:"total_cents" xml:"total_cents"`
	Server     string `json:"server" xml:"server"`
}

// MessageType implements message.Body.
func (QuoteOffered) MessageType() string { return "quote.offered" }

// QuoteDeclined answers a QuoteRequest for something that is not sold.
type QuoteDeclined struct {
	Reason string `json:"reason" xml:"reason"`
	Server string `json:"server" xml:"server"`
}

// MessageType implements message.Body.
func (QuoteDeclined) MessageType() string { return "quote.declined" }

// Orders are what the senders send when they are given nothing else.
func Orders() []message.Body {
	return []message.Body{
		OrderPlaced{Order: "A-1", Item: "tea", Quantity: 2},
		OrderPlaced{Order: "A-2", Item: "coffee", Quantity: 1},
		OrderCancelled{Order: "A-1", Reason: "ordered twice"},
		OrderPlaced{Order: "A-3", Item: "cocoa", Quantity: 5},
		OrderCancelled{Order: "A-3", Reason: "out of stock"},
	}
}

// Quotes are what rpc-client asks when it is given nothing else.
func Quotes() []message.Body {
	return []message.Body{
		QuoteRequest{Item: "tea", Quantity: 2},
		QuoteRequest{Item: "coffee", Quantity: 10},
		QuoteRequest{Item: "cocoa", Quantity: 1},
	}
}

// Reference names an order. In JSON it may be written as a string or as a number.
type Reference string

// UnmarshalJSON implements json.Unmarshaler.
func (r *Reference) UnmarshalJSON(data []byte) error {
	if first := data[0]; first == '-' || first >= '0' && first <= '9' {
		*r = Reference(data)
		return nil
	}
	return json.Unmarshal(data, (*string)(r))
}

// Experiment lets any sample body ask its handler to be slow or to fail.
type Experiment struct {
	WorkMS       int `json:"work_ms,omitempty" xml:"work_ms,omitempty"`
	FailAttempts int `json:"fail_attempts,omitempty" xml:"fail_attempts,omitempty"`
}

// Work stands in for real work: it takes WorkMS, and fails the first FailAttempts attempts.
func (e Experiment) Work(ctx context.Context, m message.Message) error {
	if e.WorkMS > 0 {
		select {
		case <-time.After(time.Duration(e.WorkMS) * time.Millisecond):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if m.Attempt <= e.FailAttempts {
		return fmt.Errorf("attempt %d failed, as fail_attempts asked", m.Attempt)
	}
	return nil
}
