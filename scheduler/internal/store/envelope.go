package store

import (
	"errors"
	"fmt"
	"time"

	"example.com/warren/shared/message"
	"example.com/warren/shared/schedule"
)

// An envelope is all of a schedule but its id, time and body: a format byte, and then a table of
// named fields (see field.go). Stores outlive releases, so a name is never changed or reused. A
// field that is absent is zero, and one that is unknown is passed over.
const envelopeFormat = 1

func textFields(s *schedule.Schedule) map[string]*string {
	m := &s.Message
	return map[string]*string{
		"cron": &s.Cron, "tz": &s.Zone, "exchange": &s.Exchange,
		"id": &m.ID, "type": &m.Type, "key": &m.Key, "correlation": &m.CorrelationID, "reply": &m.ReplyTo,
		"app": &m.AppID, "content": &m.ContentType, "encoding": &m.ContentEncoding,
	}
}

func encodeEnvelope(s schedule.Schedule) ([]byte, error) {
	m := s.Message
	fields := message.Headers{}
	for name, text := range textFields(&s) {
		if *text != "" {
			fields[name] = *text
		}
	}
	if m.Priority != 0 {
		fields["priority"] = m.Priority
	}
	if !m.Time.IsZero() {
		fields["time"] = m.Time
	}
	if m.Lifetime != 0 {
		fields["lifetime"] = m.Lifetime.Milliseconds()
	}
	if len(m.Headers) > 0 {
		fields["headers"] = m.Headers
	}
	return appendField(append(make([]byte, 0, 256), envelopeFormat), fields)
}

func decodeEnvelope(data []byte) (s schedule.Schedule, err error) {
	if len(data) == 0 || data[0] != envelopeFormat {
		return s, errors.New("its stored envelope is not in a format that this release knows")
	}
	r := fieldReader{data: data[1:]}
	fields, ok := r.field().(message.Headers)
	if r.broken || !ok {
		return s, fmt.Errorf("its stored envelope of %d bytes is damaged", len(data))
	}
	for name, text := range textFields(&s) {
		*text, _ = fields[name].(string)
	}
	m := &s.Message
	m.Priority, _ = fields["priority"].(uint8)
	m.Time, _ = fields["time"].(time.Time)
	m.Headers, _ = fields["headers"].(message.Headers)
	lifetime, _ := fields["lifetime"].(int64)
	m.Lifetime = time.Duration(lifetime) * time.Millisecond
	return s, nil
}
