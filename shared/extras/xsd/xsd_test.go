//go:build libxml2

package xsd_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"unicode/utf16"

	"example.com/warren/shared/extras/xsd"
	"example.com/warren/shared/message"
)

// A valid document is <a>café</a>, and no other.
const (
	schemaOf = `<xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema">%s</xs:schema>`
	onlyCafe = `<xs:element name="a"><xs:simpleType><xs:restriction base="xs:string"><xs:enumeration value="café"/></xs:restriction></xs:simpleType></xs:element>`
)

func cafe(tb testing.TB) *xsd.Schema {
	tb.Helper()
	schema, err := xsd.Read(strings.NewReader(fmt.Sprintf(schemaOf, onlyCafe)))
	if err != nil {
		tb.Fatal(err)
	}
	return schema
}

func xml(body string) message.Message {
	return message.Message{ContentType: message.XML, Body: []byte(body)}
}

func inUTF16(text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune("\uFEFF" + text)) {
		data = append(data, byte(unit), byte(unit>>8))
	}
	return string(data)
}

func TestTheSchemaSeesTheTextThatTheCodecDoes(t *testing.T) {
	const latin1 = `<?xml version="1.0" encoding="ISO-8859-1"?>`
	for name, c := range map[string]struct{ charset, body string }{
		"a byte-order mark":             {"", "\uFEFF<a>café</a>\r\n"},
		"a declared encoding":           {"", latin1 + "<a>caf\xe9</a>"},
		"UTF-16":                        {"", inUTF16(`<?xml version="1.0" encoding="UTF-16"?><a>café</a>`)},
		"a charset":                     {"; charset=windows-1252", "<a>caf\xe9</a>"},
		"a charset over a declaration":  {"; charset=utf-8", latin1 + "<a>café</a>"},
		"UTF-8 that is declared UTF-16": {"; charset=utf-8", `<?xml version="1.0" encoding="utf-16"?><a>café</a>`},
	} {
		m := xml(c.body)
		m.ContentType += c.charset
		text, err := message.Decode[string](m)
		if err := errors.Join(err, cafe(t).Validate(m)); err != nil || text != "café" {
			t.Errorf("%s: decoded %q, with %v", name, text, err)
		}
	}
}

func TestWhatIsNotValidIsRefusedWithAComplaint(t *testing.T) {
	for body, complaint := range map[string]string{
		"":                              "empty",
		`{"a":"café"}`:                  "line 1",
		"<a>café":                       "line 1",
		"\n\n<a>tea</a>":                "line 3: Element 'a'",
		"<b/>":                          "No matching global declaration",
		"<a>café</a><a>tea</a>":         "Extra content",
		strings.Repeat("<a>", 1000_000): "depth",
	} {
		if err := cafe(t).Validate(xml(body)); !errors.Is(err, message.ErrInvalid) || !strings.Contains(err.Error(), complaint) {
			t.Errorf("%.20q: got %v, want %q", body, err, complaint)
		}
	}
	for _, source := range []string{"", "<a/>", fmt.Sprintf(schemaOf, `<xs:element name="a" type="xs:nothing"/>`)} {
		if _, err := xsd.Read(strings.NewReader(source)); err == nil {
			t.Errorf("%q compiled", source)
		}
	}
}

// Each outside resource holds just what would make the schema compile or the document valid.
func TestNothingOutsideIsRead(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"word": "café", "word.dtd": `<!ENTITY word "café">`, "a.xsd": fmt.Sprintf(schemaOf, onlyCafe),
		"b.xsd": fmt.Sprintf(schemaOf, `<xs:element name="b"/>`),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		http.FileServer(http.Dir(dir)).ServeHTTP(w, r)
	}))
	defer server.Close()

	for _, place := range []string{"file://" + filepath.ToSlash(dir), server.URL} {
		for source, complaint := range map[string]string{
			fmt.Sprintf(schemaOf, `<xs:include schemaLocation="@/a.xsd"/>`):                         "may not include",
			fmt.Sprintf(schemaOf, `<xs:redefine schemaLocation="@/a.xsd"/>`):                        "may not include",
			fmt.Sprintf(schemaOf, `<xs:import namespace="urn:b" schemaLocation="@/b.xsd"/>`):        "may not include",
			`<!DOCTYPE s [<!ENTITY word SYSTEM "@/word">]>` + fmt.Sprintf(schemaOf, "&word;"):       "DOCTYPE",
			`<!DOCTYPE s SYSTEM "@/word.dtd">` + fmt.Sprintf(schemaOf, onlyCafe):                    "DOCTYPE",
			fmt.Sprintf(schemaOf, `<xs:import namespace="@/a.xsd"/><xs:element name="c" ref="a"/>`): "line 1",
		} {
			source = strings.ReplaceAll(source, "@", place)
			if _, err := xsd.Read(strings.NewReader(source)); err == nil || !strings.Contains(err.Error(), complaint) {
				t.Errorf("the schema %s: got %v, want %q", source, err, complaint)
			}
		}
		for body, complaint := range map[string]string{
			`<!DOCTYPE a [<!ENTITY word SYSTEM "@/word">]><a>&word;</a>`:                                         "DOCTYPE",
			`<!DOCTYPE a [<!ENTITY % more SYSTEM "@/word.dtd">%more;]><a>&word;</a>`:                             "DOCTYPE",
			`<!DOCTYPE a SYSTEM "@/word.dtd"><a>&word;</a>`:                                                      "DOCTYPE",
			`<a><include xmlns="http://www.w3.org/2001/XInclude" href="@/word" parse="text"/></a>`:               "Element 'a'",
			`<b xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:noNamespaceSchemaLocation="@/b.xsd"/>`: "No matching global declaration",
		} {
			body = strings.ReplaceAll(body, "@", place)
			if err := cafe(t).Validate(xml(body)); err == nil || !strings.Contains(err.Error(), complaint) {
				t.Errorf("the message %s: got %v, want %q", body, err, complaint)
			}
		}
	}
	if n := requests.Load(); n > 0 {
		t.Errorf("libxml2 made %d requests", n)
	}
}

func TestOneSchemaServesManyWorkers(t *testing.T) {
	schema := cafe(t)
	var workers sync.WaitGroup
	for i := range 8 {
		workers.Go(func() {
			word := fmt.Sprint("tea", i)
			for range 500 {
				good, bad := schema.Validate(xml("<a>café</a>")), schema.Validate(xml("<a>"+word+"</a>"))
				if good != nil || bad == nil || !strings.Contains(bad.Error(), word) {
					t.Errorf("got %v and %v", good, bad)
					return
				}
			}
			cafe(t) // and frees another meanwhile
			runtime.GC()
		})
	}
	workers.Wait()
}

func BenchmarkValidate(b *testing.B) {
	schema, err := xsd.ReadFS(schemas, "testdata/order.xsd")
	if err != nil {
		b.Fatal(err)
	}
	m := xml("<OrderPlaced><order>A-1</order><item>tea</item><quantity>2</quantity></OrderPlaced>")
	for b.Loop() {
		if err := schema.Validate(m); err != nil {
			b.Fatal(err)
		}
	}
}
