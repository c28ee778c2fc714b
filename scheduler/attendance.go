package main

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/warren/shared/message"
	"example.com/warren/shared/rabbit"
)

const (
	attendanceEvery = 500 * time.Millisecond
	// absentAfter is how many looks in a row must find no scheduler, so that a restart is not an absence.
	absentAfter = 5
)

// watchAttendance returns a function that reports whether the queue is known to have no scheduler,
// so that a client need not wait out its timeout to say so. It returns as soon as it can tell, and
// keeps looking until ctx or the client ends.
func watchAttendance(ctx context.Context, client *rabbit.Client, queue string) (unattended func() bool) {
	var misses atomic.Int64
	unattended = func() bool { return misses.Load() >= absentAfter }
	look := func() error {
		consumers, err := countConsumers(ctx, client, queue)
		if err == nil && consumers == 0 {
			misses.Add(1)
		} else {
			misses.Store(0) // a user who may not look must wait for answers
		}
		return err
	}
	for look() == nil && misses.Load() > 0 && !unattended() {
		time.Sleep(attendanceEvery)
	}
	go func() {
		for err := error(nil); ctx.Err() == nil && !errors.Is(err, message.ErrClosed) && !isRefusal(err); err = look() {
			time.Sleep(attendanceEvery)
		}
	}()
	return unattended
}

func countConsumers(ctx context.Context, client *rabbit.Client, queue string) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	count := make(chan int, 1)
	err := client.Channel(ctx, func(ch *amqp.Channel) error {
		const durable, autoDelete, exclusive, noWait = true, false, false, false
		state, err := ch.QueueDeclarePassive(queue, durable, autoDelete, exclusive, noWait, nil)
		count <- state.Consumers
		return err
	})
	if err != nil {
		return 0, err
	}
	return <-count, nil
}

func isRefusal(err error) bool {
	refusal, ok := errors.AsType[*amqp.Error](err)
	return ok && refusal.Code == amqp.AccessRefused
}
