package traffic

import (
	"fmt"
	"io"
	"text/tabwriter"
)

// WriteTally writes the tallies as a table, with a row for each pattern and one for the total.
func (t *Traffic) WriteTally(out io.Writer) {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, "\tconfirmed\thandled\tlost\trepeated\tparked\tfailed\tlongest gap\t")
	var total [6]int
	row := func(name Pattern, counts [6]int, gap string) {
		fmt.Fprintf(table, "%-10s\t", name)
		for _, count := range counts {
			fmt.Fprintf(table, "%d\t", count)
		}
		fmt.Fprintf(table, "%s\t\n", gap)
	}
	for _, f := range t.flows {
		n := f.ledger.Tally()
		counts := [6]int{n.Confirmed, n.Handled, n.Lost, n.Duplicates, n.Parked, n.Failed}
		row(f.pattern, counts, fmt.Sprintf("%.1fs", n.LongestGap().Seconds()))
		for i, count := range counts {
			total[i] += count
		}
	}
	row("total", total, "")
	_ = table.Flush() // a narration has nowhere to report that it cannot be written
	fmt.Fprintln(out, "   (pubsub counts each event twice: once for each of its two groups)")
}
