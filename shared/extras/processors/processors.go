// Package processors lets several handlers share a queue: each message is offered to them in turn,
// until one takes it.
package processors

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"

	"example.com/warren/shared/message"
)

// ErrDeclined is what a processor returns to pass a message on to the next. A message.Mux passes on
// the types that it has no handler for.
var ErrDeclined = errors.New("declined")

// Chain is a message.Handler made of others. The zero value is ready, and processors can be added
// while it runs.
type Chain struct {
	mu    sync.Mutex
	links []link
}

type link struct {
	name      string
	processor message.Handler
}

// Add puts a processor at the end of the chain. It refuses a name that is taken, and a pointer that
// is there under another name.
func (c *Chain) Add(name string, processor message.Handler) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	isPointer := reflect.ValueOf(processor).Kind() == reflect.Pointer // functions cannot be compared
	for _, l := range c.links {
		if l.name == name {
			return fmt.Errorf("the processor %q is already registered", name)
		}
		if isPointer && l.processor == processor {
			return fmt.Errorf("the processor %q is already registered as %q", name, l.name)
		}
	}
	c.links = append(c.links, link{name, processor})
	return nil
}

// Handle returns the result of the first processor that takes m; its failure is not offered to the
// rest. If none takes m, the error is a message.ErrUnknownType.
func (c *Chain) Handle(ctx context.Context, m message.Message) error {
	c.mu.Lock()
	links := c.links
	c.mu.Unlock()
	for _, l := range links {
		err := l.processor.Handle(ctx, m)
		if err == nil {
			return nil
		}
		if !errors.Is(err, ErrDeclined) && !errors.Is(err, message.ErrUnknownType) {
			return fmt.Errorf("processor %q: %w", l.name, err)
		}
	}
	return fmt.Errorf("%w %q: no processor took it", message.ErrUnknownType, m.Type)
}
