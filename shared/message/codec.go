package message

import (
	"encoding/json"
	"fmt"
	"mime"
	"strings"
	"sync"
)

// The content types that have a codec from the start.
const (
	JSON = "application/json"
	XML  = "application/xml"
	Text = "text/plain"
)

// Codec turns bodies into bytes and back.
type Codec interface {
	// Marshal writes any text as UTF-8, which NewAs converts if the content type names a charset.
	Marshal(body Body) ([]byte, error)
	// Unmarshal fills the value that into points to. charset is the content type's, or empty.
	Unmarshal(data []byte, charset string, into any) error
}

var (
	codecsMu sync.RWMutex
	codecs   = map[string]Codec{
		"": jsonCodec{}, JSON: jsonCodec{}, "text/json": jsonCodec{},
		XML: xmlCodec{}, "text/xml": xmlCodec{},
		Text: textCodec{},
	}
)

// RegisterCodec makes codec the one for a content type, in the whole program.
func RegisterCodec(contentType string, codec Codec) {
	codecsMu.Lock()
	defer codecsMu.Unlock()
	codecs[strings.ToLower(contentType)] = codec
}

// CodecFor returns the codec for a content type, and the charset that the type names.
// A type such as "application/vnd.shop+json" that has no codec of its own gets that of its suffix.
func CodecFor(contentType string) (codec Codec, charset string, err error) {
	codecsMu.RLock()
	defer codecsMu.RUnlock()
	if codec, ok := codecs[contentType]; ok {
		return codec, "", nil
	}
	if name, params, err := mime.ParseMediaType(contentType); err == nil {
		_, suffix, _ := strings.Cut(name, "+")
		for _, name := range []string{name, "application/" + suffix} {
			if codec, ok := codecs[name]; ok {
				return codec, params["charset"], nil
			}
		}
	}
	return nil, "", fmt.Errorf("no codec for content type %q: add one with message.RegisterCodec", contentType)
}

// NewAs returns a message with a fresh id that carries body in the given content type.
func NewAs(contentType string, body Body) (Message, error) {
	m := Message{ID: NewID(), Type: body.MessageType(), ContentType: contentType}
	codec, charset, err := CodecFor(contentType)
	if err == nil {
		m.Body, err = codec.Marshal(body)
	}
	if err == nil && charset != "" {
		m.Body, err = fromUTF8(m.Body, charset)
	}
	if err != nil {
		return Message{}, fmt.Errorf("%w: encoding %s: %w", ErrInvalid, m.Type, err)
	}
	return m, nil
}

// Decode reads m's body with the codec of its content type. Its error is an ErrUnreadable.
func Decode[T any](m Message) (T, error) {
	var body T
	codec, charset, err := CodecFor(m.ContentType)
	if err == nil {
		err = codec.Unmarshal(m.Body, charset, &body)
	}
	if err != nil {
		return body, Permanent(fmt.Errorf("%w as %q: %w", ErrUnreadable, m.Type, err))
	}
	return body, nil
}

type jsonCodec struct{}

func (jsonCodec) Marshal(body Body) ([]byte, error) { return json.Marshal(body) }

func (jsonCodec) Unmarshal(data []byte, charset string, into any) error {
	data, err := toUTF8(data, charset)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}
