package measure

import (
	"context"
	"strings"
	"testing"
	"time"
)

func TestSummaryIsTheMedianAndTheExtremes(t *testing.T) {
	for want, values := range map[Summary][]float64{
		{7, 7, 7}:     {7},
		{2, 1, 100}:   {100, 1, 2},
		{2.5, 1, 100}: {3, 100, 1, 2},
	} {
		if got := summarise(values); got != want {
			t.Errorf("summarise(%v) = %v, want %v", values, got, want)
		}
	}
}

func TestPercentileIsByNearestRank(t *testing.T) {
	var times []time.Duration
	for i := range 200 {
		times = append(times, time.Duration(200-i))
	}
	if p50, p99, only := percentile(times, 50), percentile(times, 99), percentile(times[:1], 99); p50 != 100 || p99 != 198 || only != 1 {
		t.Errorf("got %d, %d and %d, want 100, 198 and 1", p50, p99, only)
	}
}

func TestTargetsAreJudgedAgainstTheBestOfThoseNamed(t *testing.T) {
	result := func(name string, count int, cpuEach time.Duration) Result {
		sample := Sample{Count: count, Elapsed: time.Second, CPU: time.Duration(count) * cpuEach}
		return Result{Contestant: Contestant{Name: name}, Samples: []Sample{sample}}
	}
	peers := []string{"fast", "frugal"}
	table := Table{
		Results: []Result{result("us", 200, 3*time.Second), result("fast", 100, 9*time.Second), result("frugal", 10, 4*time.Second)},
		Row: Row{Targets: []Target{
			{Subject: "us", Metric: Rate, Bound: 2, Against: peers},
			{Subject: "us", Metric: CPU, Bound: 0.5, Against: peers},
			{Subject: "us", Metric: Rate, Bound: 2, Against: []string{"frugal", "absent"}},
		}},
	}
	verdicts := table.Verdicts()
	if len(verdicts) != 2 {
		t.Fatalf("got %d verdicts, want none for the target with an absent peer", len(verdicts))
	}
	if v := verdicts[0]; v.Best != "fast" || v.Ratio != 2 || !v.Met {
		t.Errorf("rate: got %+v, want twice fast's, and met", v)
	}
	if v := verdicts[1]; v.Best != "frugal" || v.Ratio != 0.75 || v.Met {
		t.Errorf("CPU: got %+v, want 0.75 of frugal's, and missed", v)
	}
}

func TestARepeatDoesNotStandInForALostMessage(t *testing.T) {
	ids, arrivals := IDs(3), NewArrivals(3)
	for _, id := range []string{ids[0], ids[2], ids[2]} {
		if err := arrivals.Mark(id); err != nil {
			t.Fatal(err)
		}
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for _, err := range []error{arrivals.Await(ended, 3), arrivals.Complete()} {
		if err == nil || !strings.Contains(err.Error(), "2 of 3") || !strings.Contains(err.Error(), "number 1") {
			t.Errorf("got %v, want number 1 named as missing", err)
		}
	}
}

func TestAMessageThatWasNeverSentIsAnError(t *testing.T) {
	for _, id := range []string{"", "1", "tea", IDs(4)[3]} {
		if NewArrivals(3).Mark(id) == nil {
			t.Errorf("the id %q was accepted", id)
		}
	}
}

func TestAwaitReturnsOnceConcurrentReceiversHaveEverything(t *testing.T) {
	ids, arrivals := IDs(1000), NewArrivals(1000)
	marked := make(chan error)
	go func() { marked <- Share(8, ids, func(_ int, id string) error { return arrivals.Mark(id) }) }()
	for _, err := range []error{arrivals.Await(t.Context(), len(ids)), arrivals.Complete(), <-marked} {
		if err != nil {
			t.Error(err)
		}
	}
}
