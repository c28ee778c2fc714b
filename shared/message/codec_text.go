package message

import (
	"bytes"
	"encoding"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// toUTF8 decodes data by its byte-order mark, or else by the named charset, if there is either.
func toUTF8(data []byte, charset string) ([]byte, error) {
	if charset == "" && !hasMark(data) {
		return data, nil
	}
	var decoder transform.Transformer = transform.Nop
	if charset != "" {
		named, err := htmlindex.Get(charset)
		if err != nil {
			return nil, fmt.Errorf("charset %q: %w", charset, err)
		}
		decoder = named.NewDecoder()
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(decoder), data)
	return data, err
}

func fromUTF8(data []byte, charset string) ([]byte, error) {
	named, err := htmlindex.Get(charset)
	if err == nil {
		data, err = named.NewEncoder().Bytes(data)
	}
	if err != nil {
		return nil, fmt.Errorf("charset %q: %w", charset, err)
	}
	return data, nil
}

// hasMark reports whether data opens like a byte-order mark.
func hasMark(data []byte) bool {
	return len(data) > 0 && data[0] >= 0xEF
}

type xmlCodec struct{}

func (xmlCodec) Marshal(body Body) ([]byte, error) { return xml.Marshal(body) }

// Unmarshal follows RFC 7303: a byte-order mark or a charset outranks the XML declaration.
func (xmlCodec) Unmarshal(data []byte, charset string, into any) error {
	text, err := toUTF8(data, charset)
	if err != nil {
		return err
	}
	decoder := xml.NewDecoder(bytes.NewReader(text))
	decoder.CharsetReader = func(declared string, rest io.Reader) (io.Reader, error) {
		// A declaration that could be read as it stands is not in UTF-16, whatever it says.
		if charset != "" || hasMark(data) || strings.EqualFold(declared, "UTF-16") {
			return rest, nil
		}
		named, err := htmlindex.Get(declared)
		if err != nil {
			return nil, err
		}
		return named.NewDecoder().Reader(rest), nil
	}
	if err := decoder.Decode(into); err != nil {
		return err
	}
	if err := decoder.Decode(new(struct{})); !errors.Is(err, io.EOF) {
		return errors.New("there is more after the XML document's root element")
	}
	return nil
}

// textCodec carries string types, and types that marshal themselves as text.
type textCodec struct{}

var errNotText = errors.New("plain text needs a string type, or one with MarshalText and UnmarshalText")

func (textCodec) Marshal(body Body) ([]byte, error) {
	if text, ok := body.(encoding.TextMarshaler); ok {
		return text.MarshalText()
	}
	if value := reflect.ValueOf(body); value.Kind() == reflect.String {
		return []byte(value.String()), nil
	}
	return nil, errNotText
}

func (textCodec) Unmarshal(data []byte, charset string, into any) error {
	data, err := toUTF8(data, charset)
	if err != nil {
		return err
	}
	if !utf8.Valid(data) {
		return errors.New("the text is not UTF-8: name its charset in the content type")
	}
	if text, ok := into.(encoding.TextUnmarshaler); ok {
		return text.UnmarshalText(data)
	}
	if value := reflect.ValueOf(into).Elem(); value.Kind() == reflect.String {
		value.SetString(string(data))
		return nil
	}
	return errNotText
}
