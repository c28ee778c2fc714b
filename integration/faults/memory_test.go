package faults

import (
	"context"
	"fmt"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/warren/integration/internal/program"
	"example.com/warren/integration/internal/testenv"
	"example.com/warren/integration/internal/wait"
)

// BenchmarkSenderMemory compares simple-send's peak on 100,000 lines and on 1,000,000, with a broker that takes nothing
// for ten seconds on the way. Run it with -benchtime 1x.
func BenchmarkSenderMemory(b *testing.B) {
	node := testenv.Broker(b).Node(0)
	for name, fault := range map[string]func(ctx context.Context, on bool) error{
		"healthy":  func(context.Context, bool) error { return nil },
		"blocking": node.SetMemoryAlarm,
		"down": func(ctx context.Context, on bool) error {
			if on {
				return node.Stop(ctx)
			}
			return node.Start(ctx)
		},
	} {
		b.Run(name, func(b *testing.B) {
			small, large := senderPeak(b, 100_000, fault), senderPeak(b, 1_000_000, fault)
			b.ReportMetric(small, "100k-MiB")
			b.ReportMetric(large, "1M-MiB")
			b.ReportMetric(0, "ns/op")
			if large > 1.2*small {
				b.Errorf("the peak grew from %.1f MiB to %.1f", small, large)
			}
		})
	}
}

func senderPeak(b *testing.B, lines int, fault func(context.Context, bool) error) (mebibytes float64) {
	ctx := testenv.Context(b)
	var confirmed atomic.Int64
	sender, err := testenv.Programs().Start(ctx, program.Command{
		Name: program.SimpleSend, Args: []string{"-"}, OnLine: func(program.Line) { confirmed.Add(1) },
		Settings: program.Settings{"AMQP_URL": testenv.NewVhost(b).URL, "TIMEOUT": "2m"},
	})
	testenv.Must(b, err)
	defer sender.Kill()
	await := func(n int) {
		testenv.Must(b, sender.Await(ctx, fmt.Sprint(n, " confirms"), func() bool { return confirmed.Load() >= int64(n) }))
	}
	feed := func(from, to int) (err error) {
		for i := from; i < to && err == nil; i++ {
			err = sender.Send(program.Order(strconv.Itoa(i)))
		}
		return err
	}

	testenv.Must(b, feed(0, lines/2))
	await(lines / 2)
	testenv.Must(b, fault(ctx, true))
	var feeding errgroup.Group
	feeding.Go(func() error { return feed(lines/2, lines) })
	testenv.Must(b, wait.Sleep(ctx, 10*time.Second))
	testenv.Must(b, fault(ctx, false))
	testenv.Must(b, feeding.Wait())
	await(lines)
	peak, err := sender.PeakMemory()
	testenv.Must(b, err)
	return float64(peak) / (1 << 20)
}
