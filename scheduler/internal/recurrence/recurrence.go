// Package recurrence works out when a recurring schedule is next due.
package recurrence

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
	_ "time/tzdata" // so that zones work on a host that has no zone files

	"github.com/robfig/cron/v3"
)

const (
	minInterval = 100 * time.Millisecond
	everyHour   = 1<<24 - 1 // in the hour bits of a cron.SpecSchedule
)

var parser = cron.NewParser(cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor)

// Rule is an interval, or a cron expression in a zone.
type Rule struct {
	interval time.Duration
	spec     *cron.SpecSchedule
	zone     *time.Location
}

// Zone loads an IANA zone. The empty name is UTC.
func Zone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	if err != nil || zone == time.Local { // replicas may disagree on what "Local" is
		return nil, fmt.Errorf("%q is not an IANA time zone, such as Europe/Paris", name)
	}
	return zone, nil
}

// Parse reads five cron fields, six with seconds first, a word such as "@daily", or "@every 10s".
func Parse(spec, zoneName string) (Rule, error) {
	zone, err := Zone(zoneName)
	if err != nil {
		return Rule{}, err
	}
	rule := Rule{zone: zone}
	if text, ok := strings.CutPrefix(strings.TrimSpace(spec), "@every"); ok {
		rule.interval, err = time.ParseDuration(strings.TrimSpace(text))
		if err != nil || rule.interval < minInterval {
			return Rule{}, fmt.Errorf("%q needs an interval of at least %s, such as 10s or 24h", spec, minInterval)
		}
	} else if rule.spec, err = parseCron(spec); err != nil {
		return Rule{}, fmt.Errorf("%q is not a cron expression that can be used: %w", spec, err)
	}
	return rule, nil
}

// Cron lets 7 mean Sunday, alone or at the end of a range. The library knows only 0.
var (
	toSunday = regexp.MustCompile(`\b([0-6])-7(,|$)`)
	sunday   = regexp.MustCompile(`(^|,)7\b`)
)

func parseCron(text string) (*cron.SpecSchedule, error) {
	fields := strings.Fields(text)
	if len(fields) == 0 || strings.Contains(text, "=") {
		return nil, errors.New("give its fields alone, and any zone separately")
	}
	weekdays := &fields[len(fields)-1]
	*weekdays = sunday.ReplaceAllString(toSunday.ReplaceAllString(*weekdays, "${1}-6,0${2}"), "${1}0")
	parsed, err := parser.Parse(strings.Join(fields, " "))
	if err != nil {
		return nil, err
	}
	spec, ok := parsed.(*cron.SpecSchedule)
	if !ok || min(spec.Second, spec.Minute, spec.Hour, spec.Dom, spec.Month, spec.Dow) == 0 {
		return nil, errors.New("a field is empty")
	}
	if spec.Next(time.Unix(0, 0).UTC()).IsZero() {
		return nil, errors.New("its date never comes")
	}
	return spec, nil
}

// Next returns the first occurrence after now, or the zero time if there is none within five years.
// An interval keeps in step with last, which is an earlier occurrence or when the schedule was made.
func (r Rule) Next(last, now time.Time) time.Time {
	if r.spec == nil {
		return last.Add(max(now.Sub(last), 0).Truncate(r.interval)).Add(r.interval)
	}
	return r.nextByClock(now)
}

// nextByClock asks the library about one offset from UTC at a time, because across a change of the
// clocks it drops a time that is skipped and fires twice for one that is repeated. Here a skipped
// time fires as the clocks change, and a repeated one the first time round. A rule for every hour
// names no time of day, so it keeps its pace through either change.
func (r Rule) nextByClock(after time.Time) time.Time {
	timeOfDay := r.spec.Hour&everyHour != everyHour
	for period := after.In(r.zone); ; {
		next := r.spec.Next(after.In(time.FixedZone("", int(r.offset(period).Seconds()))))
		start, end := period.ZoneBounds()
		if !end.IsZero() && !end.After(period) {
			end = period.Add(24 * time.Hour) // ZoneBounds can end a leap year a day early
		}
		switch {
		case next.IsZero():
			return next
		case !end.IsZero() && !next.Before(end):
			if timeOfDay && next.Before(end.Add(r.shift(end))) {
				return end
			}
			period, after = end, end.Add(-time.Nanosecond)
		case timeOfDay && next.Before(start.Add(-r.shift(start))):
			after = next
		default:
			return next
		}
	}
}

func (r Rule) offset(t time.Time) time.Duration {
	_, seconds := t.In(r.zone).Zone()
	return time.Duration(seconds) * time.Second
}

// shift is how far the clocks go forward at t.
func (r Rule) shift(t time.Time) time.Duration {
	return r.offset(t) - r.offset(t.Add(-time.Second))
}
