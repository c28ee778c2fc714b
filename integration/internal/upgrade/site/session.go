package site

import (
	"context"
	"errors"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/warren/integration/internal/direct"
)

// longestCall is how long the broker may take over one use of a channel. AMQP calls have no deadline of their own.
const longestCall = 5 * time.Minute

// Session is an AMQP connection that outlives refusals, some of which close the whole connection.
// It is for one goroutine.
type Session struct {
	site  *Site
	ctx   context.Context
	vhost string
	conn  *direct.Conn
}

// Session returns a session that ends with ctx. It connects on first use.
func (s *Site) Session(ctx context.Context) *Session { return &Session{site: s, ctx: ctx} }

// Do runs use on a new channel in the vhost.
func (s *Session) Do(vhost string, use func(*amqp.Channel) error) error {
	ctx, cancel := context.WithTimeoutCause(s.ctx, longestCall, errors.New("the broker stopped answering"))
	defer cancel()
	if s.conn == nil || s.vhost != vhost {
		s.Close()
		conn, err := direct.Dial(s.site.URLs(vhost)[0])
		if err != nil {
			return errors.New(err.Error()) // not wrapped: it must not pass for a refusal of what use asks
		}
		s.conn, s.vhost = conn, vhost
	}
	defer context.AfterFunc(ctx, s.conn.Close)()
	err := s.conn.Do(use)
	if err != nil {
		s.Close()
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// Close closes the connection, if there is one.
func (s *Session) Close() {
	if s.conn != nil {
		s.conn.Close()
		s.conn = nil
	}
}
