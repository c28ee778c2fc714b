// Package jsonl reads the messages that a sender is given, one JSON object a line, and prints
// results the same way.
package jsonl

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"log/slog"
	"os"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"example.com/warren/shared/message"
	"example.com/warren/shared/service"
)

// maxLine is the largest message that any supported broker takes by default.
const maxLine = 128 << 20

// Line is a good line of input: {"id":"optional","type":"order.placed","body":{...}}.
type Line struct {
	Number  int
	Message message.Message
	Text    []byte // the whole line, for a program that reads more fields from it
}

// Input is a stream of lines that counts those that fail.
type Input struct {
	source io.Reader
	failed atomic.Int64
	err    error // why reading stopped early
}

// Open returns the input that a sender's arguments name: a file, "-" for standard input, or with no
// argument the samples.
func Open(args []string, samples ...message.Body) (*Input, error) {
	switch {
	case len(args) > 1:
		return nil, service.Usagef("give one file, or - for standard input, not %d arguments", len(args))
	case len(args) == 0:
		var lines bytes.Buffer
		for _, body := range samples {
			if err := NewOutput(&lines).Print(sampleLine{body.MessageType(), body}); err != nil {
				return nil, err
			}
		}
		return NewInput(&lines), nil
	case args[0] == "-":
		return NewInput(os.Stdin), nil
	}
	file, err := os.Open(args[0])
	if err != nil && strings.ContainsAny(args[0], "@=") { // it may hold a password
		return nil, service.Usagef("cannot open the argument as a file: %w; settings come from the environment, and --help lists them", errors.Unwrap(err))
	}
	if err != nil {
		return nil, service.Usagef("%w; see --help", err)
	}
	return NewInput(file), nil
}

type sampleLine struct {
	Type string       `json:"type"`
	Body message.Body `json:"body"`
}

// NewInput reads lines from source, and closes it afterwards if it can be closed.
func NewInput(source io.Reader) *Input { return &Input{source: source} }

// Lines yields each good line as it arrives, until the input or ctx ends. It skips blank lines, and
// reports bad ones with Fail. Range over it once.
func (in *Input) Lines(ctx context.Context) iter.Seq[Line] {
	return func(yield func(Line) bool) {
		// A read from a terminal or a pipe cannot be interrupted, but a read from an io.Pipe can.
		r, w := io.Pipe()
		defer r.Close()
		defer context.AfterFunc(ctx, func() { _ = r.Close() })()
		go in.copyTo(w)

		lines := bufio.NewReaderSize(r, 64<<10)
		for number := 1; ; number++ {
			text, err := readLine(lines)
			switch {
			case ctx.Err() != nil:
				slog.Warn("stopped reading", "before_line", number)
				return
			case errors.Is(err, errTooLong):
				in.Fail(number, err)
				continue
			case err != nil && !errors.Is(err, io.EOF):
				in.err = fmt.Errorf("reading line %d: %w", number, err)
				return
			}
			if text = bytes.TrimSpace(text); len(text) > 0 {
				if m, err := parse(text); err != nil {
					in.Fail(number, err)
				} else if !yield(Line{number, m, text}) {
					return
				}
			}
			if err != nil {
				return
			}
		}
	}
}

func (in *Input) copyTo(w *io.PipeWriter) {
	_, err := io.Copy(w, transform.NewReader(in.source, unicode.BOMOverride(transform.Nop)))
	w.CloseWithError(err)
	if file, ok := in.source.(io.Closer); ok {
		_ = file.Close()
	}
}

// Fail reports that a line came to nothing. It is safe for concurrent use.
func (in *Input) Fail(number int, err error) {
	in.failed.Add(1)
	slog.Error(fmt.Sprintf("line %d: %v", number, err))
}

// Err returns an error if reading broke off or any line failed.
func (in *Input) Err() error {
	switch failed := in.failed.Load(); {
	case in.err != nil || failed == 0:
		return in.err
	case failed == 1:
		return errors.New("one line failed")
	default:
		return fmt.Errorf("%d lines failed", failed)
	}
}

var errTooLong = fmt.Errorf("it is longer than %d MiB", maxLine>>20)

// readLine returns the next line. One that is too long is read past, not kept.
func readLine(r *bufio.Reader) ([]byte, error) {
	var line []byte
	for size := 0; ; {
		part, err := r.ReadSlice('\n')
		if size += len(part); size <= maxLine {
			line = append(line, part...)
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		if size > maxLine {
			return nil, errTooLong
		}
		return line, err
	}
}

func parse(text []byte) (message.Message, error) {
	var line struct {
		ID   string          `json:"id"`
		Type string          `json:"type"`
		Body json.RawMessage `json:"body"`
	}
	// Files that were joined carry their byte-order marks along.
	text = bytes.TrimPrefix(text, []byte("\uFEFF"))
	err := json.Unmarshal(text, &line)
	wrong, _ := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case !utf8.Valid(text):
		err = errors.New("it is not UTF-8: save the file in that encoding")
	case wrong != nil && wrong.Field != "":
		err = fmt.Errorf("its %s must be a string, in quotes", wrong.Field)
	case err != nil:
		err = fmt.Errorf("it is not one JSON object on one line: %w", err)
	case line.Type == "":
		err = errors.New("it has no type")
	case line.Body == nil:
		err = errors.New("it has no body")
	case line.ID == "":
		line.ID = message.NewID()
	}
	return message.Message{ID: line.ID, Type: line.Type, ContentType: message.JSON, Body: line.Body}, err
}
