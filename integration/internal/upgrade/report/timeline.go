package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// The chart's measurements, in the units of its SVG.
const (
	plotLeft   = 130.0
	plotWidth  = 810.0
	plotTop    = 38.0
	laneHeight = 48.0
	laneGap    = 14.0
	mostTicks  = 12
)

// timeline is a chart with a lane of throughput for each pattern and a band for each restart.
type timeline struct {
	Lanes               []lane
	Bands               []band
	Ticks               []tick
	Top, Bottom, Height float64
}

type lane struct {
	Name   string
	Peak   int
	Middle float64
	Points string
}

type band struct {
	Restart
	X, Width, Middle, Height float64
}

type tick struct {
	Second int
	X      float64
}

func (r *Report) timeline() timeline {
	span := 1
	for _, traffic := range r.Traffic {
		span = max(span, len(traffic.PerSecond))
	}
	for _, restart := range r.Restarts {
		span = max(span, int(restart.ToMS/1000)+1)
	}
	x := func(second float64) float64 { return plotLeft + plotWidth*second/float64(span) }

	t := timeline{Top: plotTop, Bottom: plotTop}
	for _, name := range slices.Sorted(maps.Keys(r.Traffic)) {
		t.Bottom += laneGap + laneHeight
		t.Lanes = append(t.Lanes, newLane(name, r.Traffic[name].PerSecond, t.Bottom, x))
	}
	for _, restart := range r.Restarts {
		from, to := x(float64(restart.FromMS)/1000), x(float64(restart.ToMS)/1000)
		t.Bands = append(t.Bands, band{restart, from, to - from, (from + to) / 2, t.Bottom - t.Top})
	}
	for second, step := 0, 5*(span/(5*mostTicks)+1); second <= span; second += step {
		t.Ticks = append(t.Ticks, tick{second, x(float64(second))})
	}
	t.Height = t.Bottom + 2*laneGap
	return t
}

// newLane draws the counts as steps that stand on the line at height base.
func newLane(name string, counts []int, base float64, x func(float64) float64) lane {
	peak := slices.Max(append([]int{0}, counts...))
	var points strings.Builder
	fmt.Fprintf(&points, "%.1f,%.1f", x(0), base)
	for second, n := range counts {
		y := base - laneHeight*float64(n)/float64(max(peak, 1))
		fmt.Fprintf(&points, " %.1f,%.1f %.1f,%.1f", x(float64(second)), y, x(float64(second+1)), y)
	}
	fmt.Fprintf(&points, " %.1f,%.1f", x(float64(len(counts))), base)
	return lane{Name: name, Peak: peak, Middle: base - laneHeight/2, Points: points.String()}
}
