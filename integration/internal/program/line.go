package program

import (
	"bytes"
	"encoding/json"
)

// Input is one line for a sender, or for `scheduler add`.
type Input struct {
	ID   string `json:"id,omitempty"`
	Type string `json:"type"`
	Body Body   `json:"body"`

	In       string `json:"in,omitempty"`
	At       string `json:"at,omitempty"`
	Cron     string `json:"cron,omitempty"`
	Exchange string `json:"exchange,omitempty"`
	To       string `json:"to,omitempty"`
}

// Body has the fields of all the sample types.
type Body struct {
	Order        string `json:"order,omitempty"`
	Item         string `json:"item,omitempty"`
	Quantity     int    `json:"quantity,omitempty"`
	Reason       string `json:"reason,omitempty"`
	TotalCents   int    `json:"total_cents,omitempty"`
	Server       string `json:"server,omitempty"`
	WorkMS       int    `json:"work_ms,omitempty"`
	FailAttempts int    `json:"fail_attempts,omitempty"`
}

// Order returns an order.placed that succeeds. Its body repeats its id, so that a receiver's output shows a mix-up.
func Order(id string) Input {
	return Input{ID: id, Type: "order.placed", Body: Body{Order: id, Item: "tea", Quantity: 1}}
}

// Cancellation returns an order.cancelled whose body repeats its id.
func Cancellation(id string) Input {
	return Input{ID: id, Type: "order.cancelled", Body: Body{Order: id, Reason: "changed my mind"}}
}

// Quote returns a quote.request.
func Quote(id, item string, quantity int) Input {
	return Input{ID: id, Type: "quote.request", Body: Body{Item: item, Quantity: quantity}}
}

// Text returns the inputs as JSON Lines.
func Text(inputs ...Input) string {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	for _, input := range inputs {
		_ = encoder.Encode(input) // strings and ints always encode
	}
	return text.String()
}

// Line is one line of a program's standard output. Fields that the line lacks are zero.
type Line struct {
	ID      string  `json:"id"`
	Type    string  `json:"type"`
	Attempt int     `json:"attempt"`
	Body    Body    `json:"body"`
	Status  string  `json:"status"`
	Error   Failure `json:"error"`
	// Text is the line as it was printed, whether or not it is JSON.
	Text string `json:"-"`
}

// Failure is why a call failed.
type Failure struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

func parseLine(text []byte) Line {
	line := Line{Text: string(text)}
	_ = json.Unmarshal(text, &line) // --help prints prose, and a raw message has a body of any shape
	return line
}

// IDs returns the id of each line, in order.
func IDs(lines []Line) []string {
	ids := make([]string, len(lines))
	for i, line := range lines {
		ids[i] = line.ID
	}
	return ids
}

// lineWriter passes on each complete line. What a killed process left unfinished is dropped.
type lineWriter struct {
	each    func([]byte)
	partial []byte
}

func (w *lineWriter) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		w.partial = append(w.partial, piece...)
		if line, complete := bytes.CutSuffix(w.partial, []byte("\n")); complete {
			w.each(line)
			w.partial = w.partial[:0]
		}
	}
	return len(p), nil
}
