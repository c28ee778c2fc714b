package message_test

import (
	"errors"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/unicode"

	"example.com/warren/shared/message"
	"example.com/warren/shared/sample"
)

func TestXMLIsReadInTheEncodingThatItNames(t *testing.T) {
	for name, c := range map[string]struct {
		charset, declared string
		actual            encoding.Encoding
		item              string
	}{
		"a UTF-8 mark":              {"", "UTF-8", unicode.UTF8BOM, "thé"},
		"Latin-1":                   {"", "ISO-8859-1", charmap.ISO8859_1, "thé"},
		"Windows-1252":              {"", "windows-1252", charmap.Windows1252, "5 €"},
		"Shift JIS":                 {"", "Shift_JIS", japanese.ShiftJIS, "緑茶"},
		"UTF-16, little-endian":     {"", "UTF-16", unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), "緑茶"},
		"UTF-16, big-endian":        {"", "UTF-16", unicode.UTF16(unicode.BigEndian, unicode.UseBOM), "緑茶"},
		"a charset, which outranks": {"; charset=ISO-8859-1", "UTF-8", charmap.ISO8859_1, "thé"},
		// .NET writes this when a document goes through a string on its way to the wire.
		"UTF-8 that says UTF-16": {"", "utf-16", unicode.UTF8, "thé"},
	} {
		document := `<?xml version="1.0" encoding="` + c.declared + `"?>` + "\r\n<order><item>" + c.item + "</item></order>\r\n"
		body, err := c.actual.NewEncoder().Bytes([]byte(document))
		if err != nil {
			t.Fatal(err)
		}
		order, err := message.Decode[sample.OrderPlaced](message.Message{ContentType: "text/xml" + c.charset, Body: body})
		if err != nil || order.Item != c.item {
			t.Errorf("%s: got %q and %v", name, order.Item, err)
		}
	}
}

func TestABodyThatNoCodecCanReadIsPermanentlyUnreadable(t *testing.T) {
	for _, c := range []struct{ contentType, body, cause string }{
		{message.XML, `<?xml version="1.0" encoding="Klingon"?><a/>`, "Klingon"},
		{message.XML, "<a>caf\xe9</a>", "UTF-8"},
		{message.XML, `<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>`, "entity"},
		{message.XML, "<a>one</a><a>two</a>", "after"},
		{message.Text, "caf\xe9", "charset"},
		{"text/plain; charset=Klingon", "a", "Klingon"},
		{"application/x-protobuf", "a", "RegisterCodec"},
	} {
		_, err := message.Decode[greeting](message.Message{ContentType: c.contentType, Body: []byte(c.body)})
		if !errors.Is(err, message.ErrUnreadable) || !message.IsPermanent(err) || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%s %q: got %v, want a mention of %s", c.contentType, c.body, err, c.cause)
		}
	}
}

func TestABodyIsSentInTheCharsetThatItsContentTypeNames(t *testing.T) {
	for _, contentType := range []string{"text/plain; charset=UTF-8", "application/vnd.shop+xml; charset=utf-8", "text/plain; charset=ISO-8859-1", "text/xml; charset=utf-16"} {
		m, err := message.NewAs(contentType, greeting("olá"))
		if err != nil {
			t.Fatal(err)
		}
		if got, err := message.Decode[greeting](m); got != "olá" || err != nil {
			t.Errorf("%s: got %q and %v", contentType, got, err)
		}
	}
	if _, err := message.NewAs("text/plain; charset=ISO-8859-1", greeting("緑茶")); !errors.Is(err, message.ErrInvalid) {
		t.Errorf("text that the charset cannot hold: got %v", err)
	}
}

func BenchmarkCodecs(b *testing.B) {
	order := sample.OrderPlaced{Order: "A-1", Item: "tea", Quantity: 2}
	b.Run("JSON", thereAndBack(message.JSON, order))
	b.Run("XML", thereAndBack(message.XML, order))
	b.Run("XML with a charset", thereAndBack(message.XML+"; charset=utf-8", order))
	b.Run("text", thereAndBack(message.Text, greeting("two teas for A-1")))
}

func thereAndBack[T message.Body](contentType string, body T) func(*testing.B) {
	return func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			m, err := message.NewAs(contentType, body)
			if err == nil {
				_, err = message.Decode[T](m)
			}
			if err != nil {
				b.Fatal(err)
			}
		}
	}
}
