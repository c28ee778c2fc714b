package main

import (
	"regexp"
	"testing"

	"example.com/warren/integration/internal/testenv"
	"example.com/warren/integration/internal/traffic"
)

func TestDemoShowsEachPatternAndLosesNothingInACrash(t *testing.T) {
	testenv.Must(t, testenv.Programs().Prepare())
	output := exits(t, startWarren(t, "demo"), 0)
	mentions(t, output, "at attempt 2", "pubsub-subscriber 2", "quote.declined", "D-2  scheduled", "kill -9", "Nothing was lost")
	for _, pattern := range traffic.Patterns {
		if !regexp.MustCompile(`(?m)^ *` + string(pattern) + ` +[1-9]\d* +[1-9]\d* +0 `).MatchString(output) {
			t.Errorf("no row for %s with messages confirmed and handled, and none lost:\n%s", pattern, output)
		}
	}
}
