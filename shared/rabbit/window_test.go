package rabbit

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/warren/shared/message"
)

func TestTheWindowKeepsBothLimitsAndGetsAllItsRoomBack(t *testing.T) {
	body := make([]byte, 2*windowBytes)
	full, cancel := context.WithCancel(t.Context())
	cancel() // entering then fails instead of waiting
	for seed := range uint64(40) {
		random, w := rand.New(rand.NewPCG(seed, 0)), newWindow()
		largest := 1 << random.IntN(25)
		var inFlight []*flight
		bytes := 0
		for range 3 * windowMessages {
			f := &flight{publishing: amqp.Publishing{Body: body[:random.IntN(largest)]}}
			switch {
			case w.enter(full, f) == nil:
				inFlight, bytes = append(inFlight, f), bytes+len(f.publishing.Body)
			case len(inFlight) == 0:
				t.Fatalf("seed %d: %d bytes do not fit an empty window", seed, len(f.publishing.Body))
			default:
				i := random.IntN(len(inFlight))
				bytes -= len(inFlight[i].publishing.Body)
				inFlight[i].land(nil)
				inFlight = slices.Delete(inFlight, i, i+1)
			}
			if len(inFlight) > windowMessages || bytes > windowBytes && len(inFlight) > 1 {
				t.Fatalf("seed %d: it holds %d messages and %d bytes", seed, len(inFlight), bytes)
			}
		}
		for _, f := range inFlight {
			f.land(nil)
		}
		if !w.room.TryAcquire(windowBytes) {
			t.Fatalf("seed %d: room was lost", seed)
		}
	}
}

func TestAMessageReportedAsNotSentIsNeverWritten(t *testing.T) {
	for range 2000 {
		f, wrote := &flight{}, make(chan bool)
		go func() { wrote <- f.takeOff() }()
		first := f.giveUp(context.Canceled)
		if written := <-wrote; errors.Is(first, message.ErrNotSent) == written {
			t.Fatalf("written is %t, and the caller was told %v", written, first)
		}
		if f.takeOff() {
			t.Fatal("it would be sent again after it was given up")
		}
	}
}

// Whatever closes the channel, and whichever messages are bad, the good ones are stored in order and
// exactly the bad ones fail.
func TestSalvageFindsExactlyTheMessagesThatCloseTheChannel(t *testing.T) {
	refusal := &amqp.Error{Code: amqp.PreconditionFailed, Server: true, Recover: true}
	outages := []*amqp.Error{{Code: amqp.ConnectionForced, Server: true}, {Code: amqp.FrameError}}
	for seed := range uint64(300) {
		random, p, w := rand.New(rand.NewPCG(seed, 0)), &Publisher{}, newWindow()
		bad := map[*flight]bool{}
		var good, stored []*flight
		for range 1 + random.IntN(40) {
			f := &flight{}
			_ = w.enter(t.Context(), f)
			if p.backlog, bad[f] = append(p.backlog, f), random.IntN(8) == 0; !bad[f] {
				good = append(good, f)
			}
		}
		for len(p.backlog) > 0 {
			n := 1
			for !p.backlog[n-1].suspect && n < len(p.backlog) && random.IntN(10) > 0 {
				n++
			}
			written := slices.Clone(p.backlog[:n])
			p.backlog = p.backlog[n:]
			switch {
			case random.IntN(5) == 0:
				_ = p.salvage(written, outages[random.IntN(len(outages))])
			case slices.ContainsFunc(written, func(f *flight) bool { return bad[f] }):
				_ = p.salvage(written, refusal)
			default:
				for _, f := range written {
					f.land(nil)
				}
				stored = append(stored, written...)
			}
		}
		for f, isBad := range bad {
			if errors.Is(f.Wait(t.Context()), message.ErrRefused) != isBad {
				t.Fatalf("seed %d: bad is %t, and the result is %v", seed, isBad, f.err)
			}
		}
		if !slices.Equal(stored, good) {
			t.Fatalf("seed %d: the good messages were not stored in order", seed)
		}
	}
}
