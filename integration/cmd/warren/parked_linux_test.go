package main

import (
	"strings"
	"testing"

	"example.com/warren/integration/internal/testenv"
)

func TestMemoryDoesNotGrowWithTheParkedQueue(t *testing.T) {
	t.Parallel()
	const count, size = 1600, 64 << 10
	vhost, _ := withParked(t, count, strings.Repeat("x", size))
	peak := func(args ...string) (most int64) {
		p := vhost.Start(t, warren, nil, append([]string{"parked"}, args...)...)
		testenv.Must(t, p.Await(testenv.Context(t), "it to finish", func() bool {
			now, _ := p.PeakMemory() // there is none once it has exited
			most = max(most, now)
			return p.Exited()
		}))
		exits(t, p, 0)
		return most
	}
	few := peak("replay", "orders", "--limit", "200")
	for _, args := range [][]string{{"list", "orders", "--reason", "none has this"}, {"replay", "orders"}} {
		if all := peak(args...); all-few > count*size/2 {
			t.Errorf("%v took %d MB, and 200 messages took %d MB", args, all>>20, few>>20)
		}
	}
}
