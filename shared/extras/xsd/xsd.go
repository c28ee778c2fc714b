//go:build libxml2

package xsd

import (
	"context"
	"fmt"
	"io"
	"io/fs"

	"example.com/warren/shared/message"
)

// Schema is a compiled XSD 1.0 schema. It is safe for concurrent use, and needs no closing.
type Schema struct{ compiled *compiled }

// Read compiles the schema in a stream.
func Read(r io.Reader) (*Schema, error) {
	source, err := io.ReadAll(r)
	if err != nil {
		return nil, fmt.Errorf("reading the schema: %w", err)
	}
	c, err := compile(source)
	if err != nil {
		return nil, fmt.Errorf("compiling the schema: %w", err)
	}
	return &Schema{c}, nil
}

// ReadFS compiles the schema in a file, such as one of an embed.FS.
func ReadFS(files fs.FS, name string) (*Schema, error) {
	file, err := files.Open(name)
	if err != nil {
		return nil, fmt.Errorf("reading the schema: %w", err)
	}
	defer file.Close()
	schema, err := Read(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return schema, nil
}

// Validate returns a message.ErrInvalid with the schema's first complaint, unless m's body is valid.
// No content type is exempt.
func (s *Schema) Validate(m message.Message) error {
	body := m.Body
	_, charset, err := message.CodecFor(m.ContentType)
	if err == nil && charset != "" {
		// The charset outranks the XML declaration, as it does when the body is decoded.
		var text string
		text, err = message.Decode[string](message.Message{Type: m.Type, ContentType: message.Text + "; charset=" + charset, Body: body})
		body = []byte(text)
	}
	if err == nil {
		err = s.compiled.validate(body, charset != "")
	}
	if err != nil {
		return fmt.Errorf("%w: %w", message.ErrInvalid, err)
	}
	return nil
}

// Handler parks an invalid message, as a message.ErrUnreadable, and passes a valid one to next.
func (s *Schema) Handler(next message.Handler) message.Handler {
	return message.HandlerFunc(func(ctx context.Context, m message.Message) error {
		if err := s.Validate(m); err != nil {
			return message.Permanent(fmt.Errorf("%w: %w", message.ErrUnreadable, err))
		}
		return next.Handle(ctx, m)
	})
}

// Publisher refuses an invalid message, and passes a valid one to next.
func (s *Schema) Publisher(next message.Publisher) message.Publisher { return publisher{s, next} }

type publisher struct {
	schema *Schema
	next   message.Publisher
}

func (p publisher) Publish(ctx context.Context, m message.Message) error {
	if err := p.schema.Validate(m); err != nil {
		return err
	}
	return p.next.Publish(ctx, m)
}

func (p publisher) PublishAsync(ctx context.Context, m message.Message) (message.Receipt, error) {
	if err := p.schema.Validate(m); err != nil {
		return nil, err
	}
	return p.next.PublishAsync(ctx, m)
}
