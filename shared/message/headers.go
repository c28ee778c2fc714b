package message

import (
	"fmt"
	"maps"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// Headers are a message's own fields. A value is nil, a bool, a number, a string, a []byte, a
// time.Time, a Decimal, or a slice or string-keyed map of these. Lists arrive as []any and maps as
// Headers.
type Headers map[string]any

// Decimal is the header value Value / 10^Scale.
type Decimal struct {
	Scale uint8
	Value int32
}

// With returns a copy of h that also has the entries of more.
func (h Headers) With(more Headers) Headers {
	all := make(Headers, len(h)+len(more))
	maps.Copy(all, h)
	maps.Copy(all, more)
	return all
}

// Text returns a header that was sent as a string or as bytes.
func (h Headers) Text(name string) (string, bool) {
	switch value := h[name].(type) {
	case string:
		return value, true
	case []byte:
		return string(value), true
	}
	return "", false
}

// Int returns a header that was sent as an integer of any width, or as its digits.
func (h Headers) Int(name string) (int64, bool) {
	switch value := reflect.ValueOf(h[name]); {
	case !value.IsValid():
		return 0, false
	case value.CanInt():
		return value.Int(), true
	case value.CanUint():
		n := int64(value.Uint())
		return n, n >= 0
	}
	text, _ := h.Text(name)
	n, err := strconv.ParseInt(text, 10, 64)
	return n, err == nil
}

// Time returns a header that was sent as a timestamp or as RFC 3339 text.
func (h Headers) Time(name string) (time.Time, bool) {
	if text, ok := h.Text(name); ok {
		t, err := time.Parse(time.RFC3339Nano, text)
		return t, err == nil
	}
	t, ok := h[name].(time.Time)
	return t, ok
}

// Decode reads a setting such as "tenant:acme,region=eu". Every value is a string.
func (h *Headers) Decode(setting string) error {
	*h = Headers{}
	for pair := range strings.SplitSeq(setting, ",") {
		if pair = strings.TrimSpace(pair); pair == "" {
			continue
		}
		split := strings.IndexAny(pair, ":=")
		if split < 1 {
			return fmt.Errorf("%q is not name:value", pair)
		}
		(*h)[strings.TrimSpace(pair[:split])] = strings.TrimSpace(pair[split+1:])
	}
	return nil
}
