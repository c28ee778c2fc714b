package main

import (
	"context"
	"testing"
	"time"

	"example.com/warren/integration/brokertest"
)

func TestAnInvoiceComesBack(t *testing.T) {
	broker, err := brokertest.Start(t.Context(), brokertest.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer broker.Close()

	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	var got InvoiceDue
	err = bill(ctx, broker.URL("/"), func(invoice InvoiceDue) {
		got = invoice
		stop()
	})
	if err != nil || got.Number != 1001 {
		t.Fatalf("got %+v, %v", got, err)
	}
}
