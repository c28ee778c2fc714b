package hops_test

import (
	"strings"
	"testing"

	"example.com/warren/integration/internal/upgrade/hops"
)

func TestPlanTakesTheShortestSupportedPath(t *testing.T) {
	for _, want := range []string{
		"3.13.7 4.2 4.3.6",
		"3.13.7 4.2.5",
		"3.13 4.0",
		"4.1.3 4.2 4.3",
		"4.2.4 4.2.5",
		"4.2.9 4.2.10",
		"4.3.0 4.3",
		"3.11.28 3.12 3.13 4.2 4.3.6",
	} {
		ends := strings.Fields(want)
		path, err := hops.Plan(ends[0], ends[len(ends)-1])
		if got := strings.Join(path, " "); err != nil || got != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

func TestPlanRefusesWhatCannotBeDone(t *testing.T) {
	for _, c := range []struct{ from, to, want string }{
		{"4.2.5", "3.13.7", "downgrade"},
		{"4.2.5", "4.2.4", "downgrade"},
		{"4.2", "4.2", "no upgrade"},
		{"3.11.2", "3.12", "no supported upgrade path"},
		{"3.8", "4.2", "no supported upgrade path"},
		{"4.2", "9.0", "no supported upgrade path"},
		{"latest", "4.2", "not a RabbitMQ version"},
		{"4.1", "4", "not a RabbitMQ version"},
	} {
		if _, err := hops.Plan(c.from, c.to); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s to %s: got %v, want %q", c.from, c.to, err, c.want)
		}
	}
}

func TestExperimentalKhepriRulesOutAnUpgradeInPlace(t *testing.T) {
	khepri := map[string]bool{"khepri_db": true}
	if err := hops.CheckFlags([]string{"3.13.7", "4.2"}, khepri); err == nil {
		t.Error("3.13 with Khepri was accepted")
	}
	if err := hops.CheckFlags([]string{"4.1.3", "4.2"}, khepri); err != nil {
		t.Errorf("4.1 with Khepri: %v", err)
	}
}
