// Package measure runs contestants in turn on one broker, times them, and judges targets by the results.
package measure

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Row is one piece of work, and those who compete at it.
type Row struct {
	Name        string
	Title       string
	Method      string   // what is timed, in a sentence or two
	Count       int      // messages in a trial at scale 1
	Phases      []string // names the timed parts of a trial that has several
	MaxRounds   int      // caps the rounds of a slow row; no cap when zero
	Charted     []Metric // what the chart shows; the rate when empty
	Contestants []Contestant
	Targets     []Target
}

// Role is what a contestant is there for.
type Role string

// The roles.
const (
	Warren Role = "Warren"
	Peer   Role = "peer"
	Bare   Role = "bare amqp091-go"
)

// Work does a row's work once, and times it through the trial. It fails unless every message arrived.
type Work func(ctx context.Context, t *Trial) error

// Contestant is one way of doing a row's work.
type Contestant struct {
	Name     string
	Role     Role
	Work     Work
	Settings Settings
	Count    int // overrides the row's, for one that would take too long over it
}

// Settings are a contestant's knobs, by name.
type Settings map[string]int

// ParseSettings reads settings such as "senders=64,prefetch=256".
func ParseSettings(text string) (Settings, error) {
	settings := Settings{}
	for pair := range strings.SplitSeq(text, ",") {
		name, value, _ := strings.Cut(strings.TrimSpace(pair), "=")
		n, err := strconv.Atoi(value)
		if err != nil || n < 0 {
			return nil, fmt.Errorf("%q is not of the form name=number", pair)
		}
		settings[name] = n
	}
	return settings, nil
}

// String is what ParseSettings reads, with a space after each comma.
func (s Settings) String() string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(s)) {
		pairs = append(pairs, fmt.Sprintf("%s=%d", name, s[name]))
	}
	return strings.Join(pairs, ", ")
}

// With returns a copy of s with the changes.
func (s Settings) With(changes Settings) Settings {
	changed := Settings{}
	maps.Copy(changed, s)
	maps.Copy(changed, changes)
	return changed
}

// Variants returns c, and a copy of c for each change that names only settings which c has.
func (c Contestant) Variants(changes []Settings) []Contestant {
	variants := []Contestant{c}
	for i, change := range changes {
		variant := c
		variant.Name, variant.Settings = fmt.Sprintf("%s~%d", c.Name, i+1), c.Settings.With(change)
		if len(variant.Settings) == len(c.Settings) {
			variants = append(variants, variant)
		}
	}
	return variants
}
