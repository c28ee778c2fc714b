package rabbit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/warren/shared/message"
)

const (
	dialTimeout  = 10 * time.Second // for each node, unless its URL has connection_timeout
	closeTimeout = 2 * time.Second  // how long a goodbye may take before the socket is cut
)

// connection keeps hold of its socket, since closing that is the one sure way to end a call that
// is waiting on a blocked or silent broker.
type connection struct {
	*amqp.Connection
	socket *socket
}

// dial connects to one node and logs in.
func dial(ctx context.Context, n node, name string) (*connection, error) {
	timeout := cmp.Or(time.Duration(n.uri.ConnectionTimeout)*time.Millisecond, dialTimeout)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	raw, err := new(net.Dialer).DialContext(ctx, "tcp", n.String())
	if err != nil {
		return nil, fmt.Errorf("cannot reach the broker at %s: %w", n, err)
	}
	conn := &connection{socket: newSocket(raw)}
	keep := context.AfterFunc(ctx, conn.cut)

	properties := amqp.NewConnectionProperties()
	properties.SetClientConnectionName(name)
	conn.Connection, err = amqp.DialConfig(n.url, amqp.Config{
		SASL:       []amqp.Authentication{login{n.authentication(), properties}},
		Vhost:      n.uri.Vhost,
		Properties: properties,
		FrameSize:  amqp.FrameSizeUnlimited, // the broker's own, so that any headers that it takes can reach us
		Dial:       func(string, string) (net.Conn, error) { return conn.socket, nil },
	})
	if !keep() {
		return nil, fmt.Errorf("the broker at %s did not answer within %s", n, timeout)
	}
	if err != nil {
		conn.cut()
		return nil, n.explain(err)
	}
	if heartbeat := conn.Config.Heartbeat; heartbeat > 0 {
		conn.socket.expectWithin(2 * heartbeat)
	}
	return conn, nil
}

func (c *connection) cut() { _ = c.socket.Close() }

// close says goodbye, and cuts the connection if the broker does not answer in time.
func (c *connection) close() {
	defer time.AfterFunc(closeTimeout, c.cut).Stop()
	_ = c.Close() // if it fails, the connection is gone already
}

func (n node) authentication() amqp.Authentication {
	if slices.ContainsFunc(n.uri.AuthMechanism, func(m string) bool { return strings.EqualFold(m, "external") }) {
		return &amqp.ExternalAuth{}
	}
	return n.uri.PlainAuth()
}

// login asks the broker to say so when it refuses a password. By default it only hangs up, which
// looks the same as a broker that is restarting. The library overwrites the capabilities it is
// given, and Response is the one call between that and sending them.
type login struct {
	amqp.Authentication
	properties amqp.Table
}

func (l login) Response() string {
	if capabilities, ok := l.properties["capabilities"].(amqp.Table); ok {
		capabilities["authentication_failure_close"] = true
	}
	return l.Authentication.Response()
}

// badTLS matches the TLS failures that will be the same next time. The library passes most on as
// text alone.
var badTLS = regexp.MustCompile(`TLS config|tls: .*(certificate|handshake)`)

// explain says why a login failed, as an ErrMisconfigured when trying again cannot help.
func (n node) explain(err error) error {
	refused, _ := errors.AsType[*amqp.Error](err)
	var remedy string
	switch {
	case badTLS.MatchString(err.Error()):
		remedy = "check the scheme, port, cacertfile, certfile and keyfile in AMQP_URL"
	case errors.Is(err, amqp.ErrSASL):
		remedy = "check auth_mechanism in AMQP_URL"
	case refused == nil || !refused.Server:
		return fmt.Errorf("%s hung up during the login: if this lasts, check the port, and amqp:// against amqps://", n)
	case refused.Code == amqp.AccessRefused:
		remedy = fmt.Sprintf("check the password of user %q (AMQP_URL, or AMQP_USER and AMQP_PASSWORD)", n.uri.Username)
	case refused.Code == amqp.NotAllowed && !strings.Contains(refused.Reason, "is reached"): // not a connection limit
		remedy = fmt.Sprintf("create vhost %q and give user %q permissions in it, or name another (AMQP_URL or AMQP_VHOST)",
			n.uri.Vhost, n.uri.Username)
	default:
		return fmt.Errorf("logging in at %s: %s", n, reason(err))
	}
	return fmt.Errorf("%w at %s: %s; %s", message.ErrMisconfigured, n, reason(err), remedy)
}

// reason is an error's text without the library's "Exception (403) Reason:" around it.
func reason(err error) string {
	if e, ok := errors.AsType[*amqp.Error](err); ok {
		return e.Reason
	}
	return err.Error()
}
