package measure

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"runtime/pprof"
	"slices"
	"sync"
	"syscall"
	"time"
)

// Trial is one contestant's turn, with a vhost and a folder of its own.
type Trial struct {
	*Bench
	Settings   Settings
	Count      int
	Vhost, URL string
	Dir        string

	end        context.CancelCauseFunc
	background sync.WaitGroup
	cleanups   []func()
	watched    []Watched
	profile    string // where CPU profiles go, less their ending; none are taken when empty
	samples    []Sample
}

// Watched is a program whose cost counts as the contestant's.
type Watched interface {
	Name() string
	// RunningCPU is the time used so far, and zero once the program has ended: from then on it counts as a child's.
	RunningCPU() time.Duration
	PeakMemory() int64
}

// Watch counts a program's CPU time and memory in the samples.
func (t *Trial) Watch(program Watched) { t.watched = append(t.watched, program) }

// Go runs task beside the work. It must return once the trial's context has ended and the cleanups have run.
func (t *Trial) Go(task func() error) {
	t.background.Go(func() { t.Check(task()) })
}

// Check fails the trial if there is an error, unless the trial is over.
func (t *Trial) Check(err error) {
	if err != nil {
		t.end(err)
	}
}

// Defer calls cleanup when the trial is over, latest first. Its error is dropped: the measuring is done by then.
func (t *Trial) Defer(cleanup func() error) {
	t.cleanups = append(t.cleanups, func() { _ = cleanup() })
}

func (t *Trial) close() {
	t.end(context.Canceled)
	for _, cleanup := range slices.Backward(t.cleanups) {
		cleanup()
	}
	t.background.Wait()
}

// Time records what it takes to do the work for count messages.
func (t *Trial) Time(count int, work func() error) error {
	runtime.GC() // nobody pays for the garbage of the set-up, or of the contestant before
	return t.TimeNow(count, work)
}

// TimeNow is Time for work that is already under way, and so cannot wait for a garbage collection.
func (t *Trial) TimeNow(count int, work func() error) error {
	if t.profile != "" {
		file, err := os.Create(fmt.Sprintf("%s.%d.pprof", t.profile, len(t.samples)+1))
		if err != nil {
			return err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	cpu, start := t.cpu(), time.Now()
	if err := work(); err != nil {
		return err
	}
	sample := Sample{Count: count, Elapsed: time.Since(start), CPU: t.cpu() - cpu, Memory: map[string]int64{}}
	for _, program := range t.watched {
		sample.Memory[program.Name()] = max(sample.Memory[program.Name()], program.PeakMemory())
	}
	t.samples = append(t.samples, sample)
	return nil
}

// TimeEach is Time for messages that go one at a time, and also records their percentiles.
func (t *Trial) TimeEach(count int, one func(i int) error) error {
	times := make([]time.Duration, count)
	err := t.Time(count, func() error {
		for i := range times {
			start := time.Now()
			if err := one(i); err != nil {
				return err
			}
			times[i] = time.Since(start)
		}
		return nil
	})
	if err == nil {
		sample := &t.samples[len(t.samples)-1]
		sample.P50, sample.P99 = percentile(times, 50), percentile(times, 99)
	}
	return err
}

func (t *Trial) cpu() time.Duration {
	var total time.Duration
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		t.Check(syscall.Getrusage(who, &usage))
		total += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	for _, program := range t.watched {
		total += program.RunningCPU()
	}
	return total
}
