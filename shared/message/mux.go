package message

import (
	"context"
	"fmt"
	"sync"
)

// Mux is a Handler that chooses another by the message's type. The zero value is ready, and
// handlers can be added and removed while it runs.
type Mux struct {
	mu       sync.RWMutex
	handlers map[string]Handler
	fallback Handler
}

// Handle makes handle the handler for T's type, in place of any other. A body that cannot be read
// as a T is parked.
func Handle[T Body](mux *Mux, handle func(ctx context.Context, m Message, body T) error) {
	var zero T
	mux.mu.Lock()
	defer mux.mu.Unlock()
	if mux.handlers == nil {
		mux.handlers = map[string]Handler{}
	}
	mux.handlers[zero.MessageType()] = HandlerFunc(func(ctx context.Context, m Message) error {
		body, err := Decode[T](m)
		if err != nil {
			return err
		}
		return handle(ctx, m, body)
	})
}

// Remove takes away the handler for a type. Calls that have begun run on.
func (mux *Mux) Remove(messageType string) {
	mux.mu.Lock()
	defer mux.mu.Unlock()
	delete(mux.handlers, messageType)
}

// Default sets the handler for messages of any other type, or none. Without one they fail with
// ErrUnknownType.
func (mux *Mux) Default(handle HandlerFunc) {
	mux.mu.Lock()
	defer mux.mu.Unlock()
	mux.fallback = handle
}

// Handle passes m to the handler for its type.
func (mux *Mux) Handle(ctx context.Context, m Message) error {
	mux.mu.RLock()
	handler, ok := mux.handlers[m.Type]
	if !ok {
		handler = mux.fallback
	}
	mux.mu.RUnlock()
	if handler == nil {
		return fmt.Errorf("%w %q", ErrUnknownType, m.Type)
	}
	return handler.Handle(ctx, m)
}

// Skip acknowledges a message and does nothing else. It suits a subscriber's Default.
func Skip(context.Context, Message) error { return nil }
