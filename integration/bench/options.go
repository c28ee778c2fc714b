package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"

	"example.com/warren/integration/bench/internal/measure"
)

type options struct {
	rows, contestants, profile *regexp.Regexp
	tunings                    []measure.Settings
	rounds                     int
	scale                      float64
	wide, list                 bool
	out                        string
}

func parseOptions() options {
	var o options
	pattern := func(into **regexp.Regexp, name, usage string) {
		flag.Func(name, usage, func(text string) (err error) {
			*into, err = regexp.Compile("^(?:" + text + ")$")
			return err
		})
	}
	pattern(&o.rows, "rows", "run only the rows whose whole name matches this `regexp`")
	pattern(&o.contestants, "contestants", "run only the contestants whose whole name matches this `regexp`")
	pattern(&o.profile, "profile", "write CPU profiles of this process for the contestants that match this `regexp`")
	flag.Func("tune", "add a variant of each contestant that has these `settings`, such as workers=4,prefetch=512; may be repeated",
		func(text string) error {
			settings, err := measure.ParseSettings(text)
			o.tunings = append(o.tunings, settings)
			return err
		})
	flag.IntVar(&o.rounds, "rounds", 5, "trials of each contestant")
	flag.Float64Var(&o.scale, "scale", 1, "multiplies the number of messages in a trial")
	flag.BoolVar(&o.wide, "wide", false, "in place of the rows with peers, time Warren's other interfaces, each at two sizes")
	flag.BoolVar(&o.list, "list", false, "list the rows, contestants and settings, and run nothing")
	flag.StringVar(&o.out, "out", "dist/bench", "the `folder` for the tables, the chart and the profiles")
	flag.Parse()
	if flag.NArg() > 0 || o.rounds < 1 || !(o.scale > 0) {
		fmt.Fprintln(os.Stderr, "bench takes only flags, and -rounds and -scale must be above zero")
		flag.Usage()
		os.Exit(2)
	}
	return o
}

// choose narrows the rows and their contestants to those asked for, and adds the variants.
func (o options) choose(rows []measure.Row) ([]measure.Row, error) {
	wanted := func(pattern *regexp.Regexp, name string) bool { return pattern == nil || pattern.MatchString(name) }
	var chosen []measure.Row
	for _, row := range rows {
		all := row.Contestants
		row.Contestants = nil
		for _, c := range all {
			if wanted(o.rows, row.Name) && wanted(o.contestants, c.Name) {
				row.Contestants = slices.Concat(row.Contestants, c.Variants(o.tunings))
			}
		}
		if len(row.Contestants) > 0 {
			chosen = append(chosen, row)
		}
	}
	if len(chosen) == 0 {
		return nil, errors.New("nothing matches -rows and -contestants: -list alone shows the names")
	}
	return chosen, nil
}

// stem is the name of the files written, less their ending.
func (o options) stem() string {
	if o.wide {
		return "wide"
	}
	return "performance"
}
