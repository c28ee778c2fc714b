package jsonl

import (
	"encoding/json"
	"fmt"
	"io"
	"sync"
	"unicode/utf8"

	"example.com/warren/shared/message"
)

// Output prints results, one JSON object a line. It is safe for concurrent use, and a line has been
// written by the time its call returns.
type Output struct {
	mu sync.Mutex
	w  io.Writer
}

// NewOutput prints to w.
func NewOutput(w io.Writer) *Output { return &Output{w: w} }

// Print prints one result.
func (o *Output) Print(result any) error {
	encoder := json.NewEncoder(o.w) // a new one, since an encoder that failed once fails for ever
	encoder.SetEscapeHTML(false)
	o.mu.Lock()
	defer o.mu.Unlock()
	if err := encoder.Encode(result); err != nil {
		return fmt.Errorf("printing a result: %w", err)
	}
	return nil
}

// Handled prints {"id","type","attempt","body"}. The body is printed as it came if it came as JSON,
// with any fields that decoded does not know.
func (o *Output) Handled(m message.Message, decoded message.Body) error {
	if !isJSON(m.Body) {
		var err error
		if m.Body, err = json.Marshal(decoded); err != nil {
			return err
		}
	}
	return o.Print(struct {
		ID      string          `json:"id"`
		Type    string          `json:"type"`
		Attempt int             `json:"attempt"`
		Body    json.RawMessage `json:"body"`
	}{m.ID, m.Type, m.Attempt, m.Body})
}

// Body returns m's body to print: as it is if it is JSON, and otherwise as a string.
func Body(m message.Message) json.RawMessage {
	if isJSON(m.Body) {
		return m.Body
	}
	text, _ := json.Marshal(string(m.Body)) // a string always marshals
	return text
}

func isJSON(body []byte) bool { return utf8.Valid(body) && json.Valid(body) }
