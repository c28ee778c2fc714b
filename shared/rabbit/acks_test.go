package rabbit

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// ackModel applies acks by the broker's rules.
type ackModel struct {
	amqp.Acknowledger
	t        *testing.T
	open     map[uint64]bool // by tag: whether its handler has finished
	received int
}

func (m *ackModel) Ack(tag uint64, multiple bool) error {
	m.received++
	if _, open := m.open[tag]; !open {
		m.t.Errorf("tag %d is not open, so the broker would close the channel", tag)
	}
	for other, finished := range m.open {
		if other == tag || multiple && other < tag {
			if !finished {
				m.t.Errorf("the ack of %d covers %d, which is still running", tag, other)
			}
			delete(m.open, other)
		}
	}
	return nil
}

func TestAcksCoverEveryFinishedMessageAndNoOtherInAnyOrder(t *testing.T) {
	for seed := range uint64(300) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			model, prefetch := &ackModel{t: t, open: map[uint64]bool{}}, 1+random.IntN(64)
			acks := newAcks(model, prefetch)
			defer acks.stop()
			var running []uint64
			for tag := uint64(1); tag < 300 && !t.Failed(); {
				for ; len(model.open) < prefetch; tag++ {
					model.open[tag], running = false, append(running, tag)
				}
				if len(running) == 0 {
					t.Fatalf("seed %d: finished messages fill the prefetch", seed)
				}
				i := random.IntN(1 + random.IntN(len(running))) // mostly the older ones
				model.open[running[i]] = true
				acks.add(running[i])
				running = slices.Delete(running, i, i+1)
				acks.mu.Lock()
				if len(acks.open) > prefetch {
					t.Errorf("it remembers %d tags, with a prefetch of %d", len(acks.open), prefetch)
				}
				acks.mu.Unlock()

				if random.IntN(10) == 0 {
					time.Sleep(ackLinger)
					synctest.Wait()
					if open := slices.Sorted(maps.Keys(model.open)); !slices.Equal(open, running) {
						t.Errorf("%v are open, but only %v are running", open, running)
					}
				}
			}
			if t.Failed() {
				t.Fatalf("seed %d", seed)
			}
		})
	}
}

func TestARunOfFinishedMessagesTakesOneAck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		model := &ackModel{t: t, open: map[uint64]bool{1: true, 2: true, 3: true, 4: false}}
		acks := newAcks(model, 100)
		for _, tag := range []uint64{2, 3, 1} {
			acks.add(tag)
		}
		acks.stop()
		acks.add(4)
		if model.received != 1 || len(model.open) != 1 {
			t.Errorf("%d acks left %v open", model.received, model.open)
		}
	})
}
