package poll_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"example.com/warren/shared/extras/poll"
	"example.com/warren/shared/message"
)

func TestThePauseBeginsWhenTheSliceIsSettled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		var mu sync.Mutex
		var starts []float64
		began := time.Now()
		slow := message.HandlerFunc(func(context.Context, message.Message) error {
			mu.Lock()
			starts = append(starts, time.Since(began).Seconds())
			mu.Unlock()
			time.Sleep(time.Second)
			return nil
		})
		orders := poll.Slices(withOrders(7).Poll("orders"), poll.Settings{Batch: 3, Interval: 10 * time.Second})
		if err := message.Serve(ctx, orders, slow, 8); err != nil {
			t.Fatal(err)
		}
		if want := []float64{0, 0, 0, 11, 11, 11, 22}; !slices.Equal(starts, want) {
			t.Errorf("handlers began at %v s, want %v", starts, want)
		}
	})
}

func TestCloseEndsAPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		orders := poll.Slices(withOrders(0).Poll("orders"), poll.Settings{Interval: time.Hour})
		began := time.Now()
		time.AfterFunc(time.Second, func() { orders.Close() })
		if _, err := orders.Next(t.Context()); !errors.Is(err, message.ErrClosed) || time.Since(began) != time.Second {
			t.Errorf("Next returned %v after %s", err, time.Since(began))
		}
	})
}
