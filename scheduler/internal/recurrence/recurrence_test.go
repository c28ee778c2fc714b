package recurrence

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

func mustParse(t *testing.T, spec, zone string) Rule {
	t.Helper()
	rule, err := Parse(spec, zone)
	if err != nil {
		t.Fatal(err)
	}
	return rule
}

func TestOccurrences(t *testing.T) {
	const newYork, layout = "America/New_York", "2006-01-02T15:04Z07:00"
	for _, c := range []struct{ name, spec, zone, times string }{ // the first time is when it is made
		{"a skipped time fires as the clocks change", "30 2 * * *", newYork,
			"2027-03-13T00:00-05:00 2027-03-13T02:30-05:00 2027-03-14T03:00-04:00 2027-03-15T02:30-04:00"},
		{"a repeated time fires the first time round", "30 1 * * *", newYork,
			"2027-11-06T12:00-04:00 2027-11-07T01:30-04:00 2027-11-08T01:30-05:00"},
		{"several skipped times fire once", "*/20 2 * * *", newYork,
			"2027-03-14T00:00-05:00 2027-03-14T03:00-04:00 2027-03-15T02:00-04:00"},
		{"an hourly rule goes on through the repeated hour", "30 * * * *", newYork,
			"2027-11-07T01:00-04:00 2027-11-07T01:30-04:00 2027-11-07T01:30-05:00 2027-11-07T02:30-05:00"},
		{"an hourly rule gains no run from the skipped hour", "30 * * * *", newYork,
			"2027-03-14T01:00-05:00 2027-03-14T01:30-05:00 2027-03-14T03:30-04:00"},
		{"midnight is skipped", "@daily", "America/Santiago", "2027-09-04T12:00-04:00 2027-09-05T01:00-03:00 2027-09-06T00:00-03:00"},
		{"a leap year ends", "0 12 * * *", newYork, "2040-12-30T13:00-05:00 2040-12-31T12:00-05:00 2041-01-01T12:00-05:00"},
		{"a leap day", "0 0 29 2 *", "Europe/Paris", "2028-03-01T00:00+01:00 2032-02-29T00:00+01:00"},
		{"seven is Sunday", "0 9 * * 7", "", "2027-01-01T00:00Z 2027-01-03T09:00Z 2027-01-10T09:00Z"},
		{"a range ends on Sunday", "0 9 * * 6-7", "", "2027-01-01T00:00Z 2027-01-02T09:00Z 2027-01-03T09:00Z 2027-01-09T09:00Z"},
		{"an interval ignores the clocks", "@every 24h", newYork, "2027-03-13T09:00-05:00 2027-03-14T10:00-04:00"},
	} {
		t.Run(c.name, func(t *testing.T) {
			rule, times := mustParse(t, c.spec, c.zone), strings.Fields(c.times)
			now, _ := time.Parse(layout, times[0])
			for _, want := range times[1:] {
				if now = rule.Next(now, now); now.In(rule.zone).Format(layout) != want {
					t.Fatalf("got %s, want %s", now.In(rule.zone).Format(layout), want)
				}
			}
		})
	}
}

func TestADailyRuleFiresOnceEachDayInAnyZone(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, zone := range []string{"America/New_York", "Europe/London", "Australia/Lord_Howe", "Africa/Casablanca", "America/Havana", "Asia/Tokyo"} {
		for _, spec := range []string{"30 1 * * *", "30 2 * * *", "0 0 * * *", "45 1 * * *", "0 2 * * *", "0 3 * * *"} {
			rule := mustParse(t, spec, zone)
			year := 2027 + random.IntN(30)
			now := time.Date(year, 1, 0, 12, 0, 0, 0, rule.zone)
			for day := 1; day <= 365; day++ {
				next := rule.Next(now, now)
				if local := next.In(rule.zone); local.YearDay() != day {
					t.Fatalf("%q in %s: after %s comes %s", spec, zone, now.In(rule.zone), local)
				}
				now = next.Add(time.Duration(random.Int64N(int64(2 * time.Hour)))) // it fires late
			}
		}
	}
}

func TestAnIntervalKeepsInStepAfterAnOutage(t *testing.T) {
	last := time.Unix(1000, 0)
	if got := mustParse(t, "@every 10s", "").Next(last, last.Add(95*time.Second)); got.Unix() != 1100 {
		t.Errorf("next is at %d, want 1100", got.Unix())
	}
}

func TestBadRulesAreRefused(t *testing.T) {
	for _, spec := range []string{"", " ", "* * *", "60 * * * *", ", * * * * *", "0 0 31 4 *", "TZ=UTC", "@every 0s", "@every -1s", "@every 1d", "@often", "*/0 * * * *"} {
		if _, err := Parse(spec, ""); err == nil {
			t.Errorf("%q was accepted", spec)
		}
	}
	for _, zone := range []string{"Local", "Paris", "../UTC", "+02:00"} {
		if _, err := Parse("@daily", zone); err == nil {
			t.Errorf("the zone %q was accepted", zone)
		}
	}
}
