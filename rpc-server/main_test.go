package main

import (
	"errors"
	"testing"

	"example.com/warren/shared/memory"
	"example.com/warren/shared/message"
	"example.com/warren/shared/rpc"
	"example.com/warren/shared/sample"
)

// The in-memory broker stands in for RabbitMQ, so this needs nothing running.
func TestAQuoteIsOfferedDeclinedOrAnError(t *testing.T) {
	var broker memory.Broker
	server, requests := rpc.NewServer(broker.Replies()), broker.Subscribe("rpc_queue")
	rpc.Handle(server, quote)
	go func() { _ = message.Serve(t.Context(), requests, server, 1) }()
	caller := broker.Caller("rpc_queue")

	offer, err := rpc.Ask[sample.QuoteOffered](t.Context(), caller, sample.QuoteRequest{Item: "tea", Quantity: 2})
	if err != nil || offer.TotalCents != 500 {
		t.Errorf("tea: got %+v, %v", offer, err)
	}
	if _, err := rpc.Ask[sample.QuoteDeclined](t.Context(), caller, sample.QuoteRequest{Item: "cocoa", Quantity: 1}); err != nil {
		t.Errorf("cocoa: got %v", err)
	}
	_, err = rpc.Ask[sample.QuoteOffered](t.Context(), caller, sample.QuoteRequest{Item: "tea"})
	if remote, ok := errors.AsType[*rpc.Error](err); !ok || remote.Code != "failed" {
		t.Errorf("no quantity: got %v", err)
	}
}
