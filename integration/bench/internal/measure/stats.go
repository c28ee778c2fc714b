package measure

import (
	"math"
	"slices"
	"time"
)

// Sample is what one timed part of a trial took.
type Sample struct {
	Count    int
	Elapsed  time.Duration
	CPU      time.Duration    // of the clients: this process and the programs, but no broker or database
	P50, P99 time.Duration    // zero unless messages went one at a time
	Memory   map[string]int64 // the peak of each program, in bytes
}

// Metric is a figure that can be read off a sample.
type Metric struct {
	Name, Unit     string
	HigherIsBetter bool
	Of             func(Sample) float64
}

// The metrics.
var (
	Rate    = Metric{"rate", "messages a second", true, func(s Sample) float64 { return float64(s.Count) / s.Elapsed.Seconds() }}
	Elapsed = Metric{"time", "milliseconds", false, func(s Sample) float64 { return s.Elapsed.Seconds() * 1e3 }}
	CPU     = Metric{"client CPU", "microseconds a message", false, func(s Sample) float64 { return s.CPU.Seconds() * 1e6 / float64(s.Count) }}
	P50     = Metric{"p50", "microseconds", false, func(s Sample) float64 { return s.P50.Seconds() * 1e6 }}
	P99     = Metric{"p99", "microseconds", false, func(s Sample) float64 { return s.P99.Seconds() * 1e6 }}
)

// Summary is the median and the spread of a figure over the rounds.
type Summary struct{ Median, Min, Max float64 }

// Over summarises the metric over samples, of which there must be some.
func (m Metric) Over(samples []Sample) Summary {
	values := make([]float64, len(samples))
	for i, sample := range samples {
		values[i] = m.Of(sample)
	}
	return summarise(values)
}

func summarise(values []float64) Summary {
	slices.Sort(values)
	n := len(values)
	return Summary{Median: (values[(n-1)/2] + values[n/2]) / 2, Min: values[0], Max: values[n-1]}
}

// percentile is the least of the times that p percent of them do not exceed.
func percentile(times []time.Duration, p float64) time.Duration {
	slices.Sort(times)
	return times[int(math.Ceil(p*float64(len(times))/100))-1]
}
