package measure

import "slices"

// Target is a bound on the ratio of one contestant's median to the best median among some others. It is a least ratio
// for a rate, and a greatest one for a cost.
type Target struct {
	Subject string
	Metric  Metric
	Bound   float64
	Against []string
}

// Verdict is a target, judged.
type Verdict struct {
	Target
	Best     string  // the best of Against
	Ratio    float64 // of the medians
	Min, Max float64 // of the ratios within each round
	Met      bool
}

// Table is the results of a row, or of one of its phases.
type Table struct {
	Row     Row
	Phase   string
	Results []Result
}

// Result is a contestant's samples, one for each round. One that failed has an error and no samples.
type Result struct {
	Contestant
	Samples []Sample
	Err     error
}

// Verdicts judges the targets. It leaves out any that names a contestant who failed or did not run, since the best of
// the rest would flatter the subject.
func (t Table) Verdicts() []Verdict {
	var verdicts []Verdict
	for _, target := range t.Row.Targets {
		absent := func(name string) bool { return len(t.samples(name)) == 0 }
		if !absent(target.Subject) && !slices.ContainsFunc(target.Against, absent) {
			verdicts = append(verdicts, t.judge(target))
		}
	}
	return verdicts
}

func (t Table) judge(target Target) Verdict {
	metric := target.Metric
	median := func(name string) float64 { return metric.Over(t.samples(name)).Median }
	asGood := func(a, b float64) bool { return a == b || a > b == metric.HigherIsBetter }

	v := Verdict{Target: target, Best: target.Against[0]}
	for _, name := range target.Against {
		if asGood(median(name), median(v.Best)) {
			v.Best = name
		}
	}
	v.Ratio = median(target.Subject) / median(v.Best)
	v.Met = asGood(v.Ratio, target.Bound)

	var ratios []float64
	ours, theirs := t.samples(target.Subject), t.samples(v.Best)
	for round := range min(len(ours), len(theirs)) {
		ratios = append(ratios, metric.Of(ours[round])/metric.Of(theirs[round]))
	}
	spread := summarise(ratios)
	v.Min, v.Max = spread.Min, spread.Max
	return v
}

func (t Table) samples(name string) []Sample {
	if i := slices.IndexFunc(t.Results, func(r Result) bool { return r.Name == name }); i >= 0 {
		return t.Results[i].Samples
	}
	return nil
}
