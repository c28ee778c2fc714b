package jsonl

import (
	"encoding/json"
	"io"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const (
	first  = `{"id":"é","type":"t","body":{}}`
	second = `{"id":"2","type":"t","body":{}}`
)

func read(t *testing.T, source io.Reader) (ids []string, failed int64) {
	in := NewInput(source)
	for line := range in.Lines(t.Context()) {
		ids = append(ids, line.Message.ID)
	}
	if (in.Err() != nil) != (in.failed.Load() > 0) {
		t.Errorf("Err is %v with %d failed lines", in.Err(), in.failed.Load())
	}
	return ids, in.failed.Load()
}

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(first + "\r\n" + second + "\r\n")
	for name, text := range map[string]string{
		"no last newline":   first + "\n" + second,
		"CRLF and blanks":   "\r\n" + first + "\r\n \t\r\n" + second + "\r\n",
		"byte-order marks":  "\uFEFF" + first + "\n\uFEFF" + second + "\n",
		"UTF-16":            utf16,
		"a very long line":  strings.Replace(first, "{}", `"`+strings.Repeat("x", 1<<20)+`"`, 1) + "\n" + second,
		"receivers' output": strings.Replace(first, `"body"`, `"attempt":1,"body"`, 1) + "\n" + second,
	} {
		if ids, failed := read(t, strings.NewReader(text)); !slices.Equal(ids, []string{"é", "2"}) || failed > 0 {
			t.Errorf("%s: got %q, and %d failed", name, ids, failed)
		}
	}
}

func TestABadLineNamesItsCause(t *testing.T) {
	for text, says := range map[string]string{
		`{"type":"t","body":{}`:                 "not one JSON object",
		`[1]`:                                   "not one JSON object",
		`{"id":7,"type":"t","body":{}}`:         "id must be a string",
		`{"body":{}}`:                           "no type",
		`{"type":"t"}`:                          "no body",
		"{\"type\":\"t\",\"body\":\"caf\xe9\"}": "not UTF-8",
	} {
		if _, err := parse([]byte(text)); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) { clear(p); return len(p), nil }

func TestALineBeyondTheLimitFailsAlone(t *testing.T) {
	ids, failed := read(t, io.MultiReader(io.LimitReader(zeros{}, maxLine+1), strings.NewReader("\n"+second)))
	if !slices.Equal(ids, []string{"2"}) || failed != 1 {
		t.Errorf("got %q, and %d failed", ids, failed)
	}
}

// No line, whatever it holds, costs the lines around it; and one that is taken is fit to send.
func FuzzLine(f *testing.F) {
	for _, seed := range []string{"", first, "null", `{"type":"t","body":null}`, "\xff\xfe", `{"type":`, "\r"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if ids, _ := read(t, strings.NewReader(first+"\n"+text+"\n"+second)); ids[0] != "é" || ids[len(ids)-1] != "2" {
			t.Errorf("got %q", ids)
		}
		if m, err := parse([]byte(text)); err == nil && (m.ID == "" || m.Type == "" || !json.Valid(m.Body)) {
			t.Errorf("took %+v", m)
		}
	})
}
