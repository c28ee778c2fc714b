package rpc

import (
	"cmp"
	"context"
	"errors"
	"log/slog"

	"example.com/warren/shared/message"
)

// Server is a message.Handler that answers requests by their type. A request is acknowledged once
// its answer is sent, so one whose server dies may run again; one that fails is answered with an
// Error and is not retried. Handlers can be added and removed while it runs.
type Server struct {
	mux     message.Mux
	replies message.Publisher
}

// NewServer returns a server that answers through replies, which must route by the message's key.
func NewServer(replies message.Publisher) *Server {
	return &Server{replies: replies}
}

// Handle makes answer the handler for T's type, in place of any other.
func Handle[T message.Body](s *Server, answer func(ctx context.Context, m message.Message, request T) (message.Body, error)) {
	message.Handle(&s.mux, func(ctx context.Context, m message.Message, request T) error {
		reply, err := answer(ctx, m, request)
		if err != nil {
			return err
		}
		if reply == nil {
			return errors.New("the handler returned neither a reply nor an error")
		}
		if err = s.reply(ctx, m, reply); errors.Is(err, message.ErrTooLarge) || errors.Is(err, message.ErrInvalid) {
			return &Error{"failed", "sending the reply: " + err.Error()} // their own codes say that no handler ran
		}
		return err
	})
}

// Remove takes away the handler for a type, whose requests are then answered unknown_type.
func (s *Server) Remove(messageType string) { s.mux.Remove(messageType) }

// Handle implements message.Handler.
func (s *Server) Handle(ctx context.Context, request message.Message) error {
	call := ctx
	if deadline, ok := request.Headers.Time(headerDeadline); ok {
		var cancel context.CancelFunc
		call, cancel = context.WithDeadline(ctx, deadline)
		defer cancel()
	}
	err := call.Err()
	if err == nil {
		err = message.Safely(call, &s.mux, request)
	}
	if err != nil && call.Err() == nil {
		slog.Warn("the request failed", "id", request.ID, "type", request.Type, "cause", err)
		failure := *Describe(err)
		if failure.Code == "timeout" {
			failure.Code = "failed" // something timed out in the handler, but the call did not
		}
		err = s.reply(call, request, failure)
	}
	if err != nil && call.Err() != nil && ctx.Err() == nil {
		slog.Warn("the caller's deadline passed", "id", request.ID, "type", request.Type)
		return nil
	}
	return message.Permanent(err)
}

func (s *Server) reply(ctx context.Context, request message.Message, body message.Body) error {
	if request.ReplyTo == "" {
		return nil
	}
	reply, err := message.New(body)
	if err != nil {
		return err
	}
	reply.Key, reply.CorrelationID = request.ReplyTo, cmp.Or(request.CorrelationID, request.ID)
	return s.replies.Publish(ctx, reply)
}
