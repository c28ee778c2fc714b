package rabbit

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"
)

const defaultURL = "amqp://guest:guest@localhost:5672/"

// Config says which broker to use. Embed it in a program's settings; the zero value is a broker on
// this machine.
type Config struct {
	URL            string  `envconfig:"AMQP_URL" default:"amqp://guest:guest@localhost:5672/" desc:"the broker, or several nodes separated by commas; for TLS, amqps://host/?cacertfile=...&certfile=...&keyfile=..."`
	Host           string  `envconfig:"AMQP_HOST" desc:"overrides the URL's host"`
	Port           uint16  `envconfig:"AMQP_PORT" desc:"overrides the URL's port"`
	User           string  `envconfig:"AMQP_USER" desc:"overrides the URL's user"`
	Password       string  `envconfig:"AMQP_PASSWORD" desc:"overrides the URL's password, with no escaping needed"`
	Vhost          string  `envconfig:"AMQP_VHOST" max:"255" desc:"overrides the URL's virtual host"`
	AppName        string  `envconfig:"APP_NAME" max:"255" desc:"the app_id of messages sent; by default the program's name"`
	ConnectionName string  `envconfig:"CONNECTION_NAME" max:"255" desc:"what the broker's UI shows; by default APP_NAME with host and pid"`
	Declare        Declare `envconfig:"DECLARE" default:"true" desc:"false declares nothing, for a user who may not configure, and names what is missing"`
}

// Declare says whether a client creates the exchanges, queues and bindings that it uses.
type Declare uint8

// The choices for Config.Declare.
const (
	DeclareAll Declare = iota
	DeclareNothing
)

// Decode reads the setting: true or false.
func (d *Declare) Decode(setting string) error {
	all, err := strconv.ParseBool(setting)
	if err != nil {
		return errors.New("use true or false")
	}
	if *d = DeclareAll; !all {
		*d = DeclareNothing
	}
	return nil
}

// Validate reports a URL that cannot be used, without quoting it.
func (c Config) Validate() error {
	_, err := c.nodes()
	return err
}

// String names the nodes without their passwords, so that printing a Config is safe.
func (c Config) String() string {
	nodes, _ := c.nodes()
	return fmt.Sprint(nodes)
}

// node is one address of the broker.
type node struct {
	url string
	uri amqp.URI
}

func (n node) String() string {
	return net.JoinHostPort(n.uri.Host, strconv.Itoa(n.uri.Port))
}

// nextURL finds the commas that separate URLs, leaving alone any in a password.
var nextURL = regexp.MustCompile(`\s*,\s*(amqps?://|$)`)

func (c Config) nodes() ([]node, error) {
	list := nextURL.ReplaceAllString(strings.TrimSpace(cmp.Or(c.URL, defaultURL)), "\n$1")
	var nodes []node
	for raw := range strings.SplitSeq(strings.TrimSpace(list), "\n") {
		n, err := c.node(raw)
		if err != nil {
			return nil, fmt.Errorf("AMQP_URL: %w", err)
		}
		nodes = append(nodes, n)
	}
	return nodes, nil
}

// node parses one URL and applies the overrides. The parsers' errors quote the password, so none
// of them is passed on.
func (c Config) node(raw string) (node, error) {
	scheme, rest, _ := strings.Cut(raw, "://")
	if scheme != "amqp" && scheme != "amqps" {
		return node{}, errors.New("it must start with amqp:// or amqps://")
	}
	// An @ past the host means that a password's ?, # or / was taken for the end of the host.
	u, err := url.Parse(raw)
	if end := strings.IndexAny(rest, "/?#"); err != nil || end >= 0 && strings.ContainsAny(rest[end:], "@#") {
		return node{}, errors.New("it is not of the form amqp://user:password@host:port/vhost; " +
			"percent-encode special characters (? is %3F, # is %23, / is %2F, @ is %40, % is %25), " +
			"or give the password as it is in AMQP_PASSWORD")
	}
	if strings.Contains(u.Host, ",") {
		return node{}, errors.New("give each node a whole URL: amqp://one,amqp://two")
	}
	if scheme == "amqp" && strings.Contains(u.RawQuery, "certfile=") {
		return node{}, errors.New("it names certificates, but only amqps:// uses TLS")
	}
	uri, err := amqp.ParseURI(u.String())
	if err != nil || uri.Port < 1 || uri.Port > 65535 {
		return node{}, errors.New("its port, heartbeat, connection_timeout or channel_max is not a number in range")
	}
	uri.Host, uri.Port = cmp.Or(strings.Trim(c.Host, "[]"), uri.Host), cmp.Or(int(c.Port), uri.Port)
	uri.Username, uri.Password = cmp.Or(c.User, uri.Username), cmp.Or(c.Password, uri.Password)
	uri.Vhost = cmp.Or(c.Vhost, uri.Vhost)

	// The login and the vhost are passed beside the URL, where they need no escaping.
	n := node{uri: uri}
	n.url = (&url.URL{Scheme: scheme, Host: n.String(), Path: "/", RawQuery: u.RawQuery}).String()
	if _, err := amqp.ParseURI(n.url); err != nil || strings.Count(uri.Host, ":") == 1 {
		return node{}, errors.New("its host, or AMQP_HOST, is not a bare host name or address")
	}
	return n, nil
}
