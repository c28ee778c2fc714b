package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"example.com/warren/shared/message"
)

const (
	year        = 365 * 24 * time.Hour
	maxDelay    = 100 * year
	maxLifetime = 10 * year // the broker's limit
	maxName     = 255       // AMQP's limit on ids, exchange names and the like
)

// endOfTime is the last second that RFC 3339 can write, as a list must.
var endOfTime = time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)

// Parse reads a command as it arrived. A Schedule's Message is fit to publish when it is due, and its
// CommandID is empty if the command had no message id. Cron and Zone are left for the scheduler to
// judge.
func Parse(m message.Message) (Command, error) {
	r := reader{headers: m.Headers}
	if r.has(HeaderCancel) {
		id := r.text(HeaderCancel, "")
		if id == "" {
			r.fail(HeaderCancel, "is empty: give the id of the schedule to cancel")
		}
		return Cancel(id), r.err
	}
	s := Schedule{
		CommandID: m.ID,
		At:        r.time(HeaderAt),
		In:        max(r.duration(HeaderDelay, maxDelay), 0),
		Cron:      r.text(HeaderCron, ""),
		Zone:      r.text(HeaderZone, ""),
		Exchange:  r.text(HeaderExchange, ""),
		Message:   r.message(m),
	}
	s.ID = cmp.Or(r.text(HeaderID, ""), s.Message.ID)
	if s.Exchange == "" && m.Key == "" {
		r.err = cmp.Or(r.err, errors.New("it has no destination: give it a routing key, or the header "+HeaderExchange))
	}
	return s, cmp.Or(r.err, r.checkTiming(s))
}

// reader reads headers, and keeps the first complaint.
type reader struct {
	headers message.Headers
	err     error
}

func (r *reader) has(name string) bool {
	_, ok := r.headers[name]
	return ok
}

func (r *reader) fail(name, complaint string) {
	r.err = cmp.Or(r.err, errors.New(name+" "+complaint))
}

func (r *reader) checkTiming(s Schedule) error {
	given := 0
	for _, is := range []bool{r.has(HeaderAt), r.has(HeaderDelay), s.Cron != ""} {
		if is {
			given++
		}
	}
	if given != 1 {
		return fmt.Errorf("it needs exactly one of %s, %s and %s, and has %d", HeaderAt, HeaderDelay, HeaderCron, given)
	}
	return nil
}

// message returns what the command asks to have delivered.
func (r *reader) message(command message.Message) message.Message {
	m := command.Copy()
	m.Headers = withoutCommand(m.Headers)
	if m.ID = r.text(HeaderMessageID, m.ID); m.ID == "" {
		m.ID = message.NewID() // now, so that every repeat has the same one
	}
	m.CorrelationID, m.ReplyTo = r.text(HeaderCorrelationID, m.CorrelationID), r.text(HeaderReplyTo, "")
	if m.ReplyTo == "amq.rabbitmq.reply-to" { // the broker would close the channel that it is fired on
		r.fail(HeaderReplyTo, "cannot be direct reply-to, which works only on the caller's own channel: name a queue")
	}
	if m.Lifetime = r.duration(HeaderLifetime, maxLifetime); m.Lifetime < 0 {
		r.fail(HeaderLifetime, "is negative")
	}
	if r.has(HeaderPriority) {
		priority, ok := r.headers.Int(HeaderPriority)
		if !ok || priority < 0 || priority > math.MaxUint8 {
			r.fail(HeaderPriority, "is not a number from 0 to 255")
		}
		m.Priority = uint8(priority)
	}
	return m
}

// text reads a name. One sent as an integer stands for its digits.
func (r *reader) text(name, absent string) string {
	if !r.has(name) {
		return absent
	}
	text, ok := r.headers.Text(name)
	if n, isInt := r.headers.Int(name); !ok && isInt {
		return strconv.FormatInt(n, 10)
	}
	if !ok || len(text) > maxName {
		r.fail(name, fmt.Sprintf("is not a string of at most %d bytes", maxName))
	}
	return text
}

func (r *reader) time(name string) time.Time {
	t, ok := r.headers.Time(name)
	if ok && t.After(endOfTime) {
		r.fail(name, "is too far off: the limit is "+endOfTime.Format(time.RFC3339))
	}
	if r.has(name) && !ok {
		r.fail(name, fmt.Sprintf("is %.60q, not an RFC 3339 time with its offset, such as 2030-01-31T09:00:00Z", r.show(name)))
	}
	return t
}

// duration reads milliseconds, as a number of any type or as digits, or else text such as "90s".
func (r *reader) duration(name string, limit time.Duration) time.Duration {
	if !r.has(name) {
		return 0
	}
	text := strings.TrimSpace(r.show(name))
	ms, err := strconv.ParseFloat(text, 64)
	if d, notDuration := time.ParseDuration(text); notDuration == nil {
		ms, err = float64(milliseconds(d)), nil
	}
	if err != nil || math.IsNaN(ms) || math.Abs(ms) > float64(limit.Milliseconds()) {
		r.fail(name, fmt.Sprintf("is %.60q, not a number of milliseconds within %d years", text, limit/year))
		return 0
	}
	return time.Duration(math.Ceil(ms)) * time.Millisecond
}

func (r *reader) show(name string) string {
	if text, ok := r.headers.Text(name); ok {
		return text
	}
	return fmt.Sprint(r.headers[name])
}
