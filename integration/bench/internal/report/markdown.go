package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/warren/integration/bench/internal/measure"
)

// Markdown returns the verdicts, each row's table, and the facts.
func (r Report) Markdown() string {
	var md markdown
	md.verdicts(r.Tables)
	md.WriteString("## Results\n\nEach figure is the median of the rounds, with the least and the greatest in brackets. " +
		"Client CPU is that of senders and receivers together, without the broker or the database.\n\n")
	for _, table := range r.Tables {
		md.results(table)
	}
	md.WriteString("## Set-up\n\n")
	for _, fact := range r.Facts {
		fmt.Fprintf(&md, "- %s: %s\n", fact.Name, fact.Value)
	}
	return md.String()
}

type markdown struct{ strings.Builder }

// table writes rows under the first, leaving out any column that is empty in all of them.
func (md *markdown) table(rows [][]string) {
	for _, row := range slices.Insert(slices.Clone(rows), 1, slices.Repeat([]string{"---"}, len(rows[0]))) {
		for column, cell := range row {
			if slices.ContainsFunc(rows[1:], func(row []string) bool { return row[column] != "" }) {
				md.WriteString("| " + cell + " ")
			}
		}
		md.WriteString("|\n")
	}
	md.WriteString("\n")
}

func (md *markdown) verdicts(tables []measure.Table) {
	rows := [][]string{{"Work", "Compared", "Target", "Measured (range of rounds)", "Verdict"}}
	for _, table := range tables {
		for _, v := range table.Verdicts() {
			bound, verdict := "at most", "**missed**"
			if v.Metric.HigherIsBetter {
				bound = "at least"
			}
			if v.Met {
				verdict = "met"
			}
			rows = append(rows, []string{
				title(table), fmt.Sprintf("%s, %s to %s", v.Metric.Name, v.Subject, v.Best), fmt.Sprintf("%s %g×", bound, v.Bound),
				fmt.Sprintf("%.2f× (%.2f–%.2f)", v.Ratio, v.Min, v.Max), verdict,
			})
		}
	}
	if len(rows) > 1 {
		md.WriteString("## Targets\n\nA ratio is of medians, and where a target names several peers, to the best of them.\n\n")
		md.table(rows)
	}
}

func (md *markdown) results(table measure.Table) {
	fmt.Fprintf(md, "### %s\n\n%s\n\n", title(table), table.Row.Method)
	rows := [][]string{{
		"Contestant", "Messages × rounds", "Messages a second", "Client CPU each, µs", "p50, µs", "p99, µs", "Time, ms", "Peak memory", "Settings",
	}}
	for _, result := range table.Results {
		if result.Err != nil {
			rows = append(rows, []string{result.Name, "**failed**", "", "", "", "", "", "", result.Settings.String()})
		}
		if len(result.Samples) == 0 {
			continue
		}
		spread := func(metric measure.Metric) string {
			s := metric.Over(result.Samples)
			return fmt.Sprintf("%s (%s–%s)", figure(s.Median), figure(s.Min), figure(s.Max))
		}
		var rate, cpu, p50, p99 string
		if result.Samples[0].Count > 1 {
			rate, cpu = spread(measure.Rate), figure(measure.CPU.Over(result.Samples).Median)
		}
		if result.Samples[0].P50 > 0 {
			p50, p99 = spread(measure.P50), spread(measure.P99)
		}
		rows = append(rows, []string{
			result.Name, fmt.Sprintf("%s × %d", strings.TrimSuffix(figure(float64(result.Samples[0].Count)), ".0"), len(result.Samples)),
			rate, cpu, p50, p99, spread(measure.Elapsed), peaks(result.Samples), result.Settings.String(),
		})
	}
	if len(rows) > 1 {
		md.table(rows)
	}
}

// peaks gives the most memory that each program had in any round.
func peaks(samples []measure.Sample) string {
	var texts []string
	for _, name := range slices.Sorted(maps.Keys(samples[0].Memory)) {
		peak := measure.Metric{Of: func(s measure.Sample) float64 { return float64(s.Memory[name]) / (1 << 20) }}.Over(samples).Max
		if peak > 0 {
			texts = append(texts, fmt.Sprintf("%s %.0f MiB", name, peak))
		}
	}
	return strings.Join(texts, ", ")
}
