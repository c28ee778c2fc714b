package endpoint

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kelseyhightower/envconfig"

	"example.com/warren/shared/message"
	"example.com/warren/shared/rabbit"
)

// The transports.
const (
	RabbitMQ = "rabbitmq"
	Memory   = "memory" // inside the process, with fanout exchanges only
)

// Settings describe an endpoint. The variable ENDPOINT_NAME_FIELD replaces a field: for the name
// "big-orders", ENDPOINT_BIG_ORDERS_POLL_INTERVAL sets PollInterval.
type Settings struct {
	Transport string // RabbitMQ when empty

	// With both, the queue is bound to the exchange. With only an exchange, a receiver has a private queue.
	Queue        string
	Exchange     string
	QueueType    rabbit.QueueType    `split_words:"true"` // quorum when empty
	ExchangeKind rabbit.ExchangeKind `split_words:"true"` // fanout when empty
	// RoutingKey is what senders send with, and receivers bind. A direct exchange needs one. Without
	// it, a topic's senders use each message's key or type, and its receivers get everything.
	RoutingKey string `split_words:"true"`

	ContentType string          `split_words:"true"` // chooses the codec of Send; JSON when empty
	Headers     message.Headers // added to each message sent; the variable adds to those set in code
	Lifetime    time.Duration   // of each message sent; for ever when zero

	Workers      int             // 8 when zero
	Prefetch     int             // 32 when zero
	RetryDelays  []time.Duration `split_words:"true"` // 1s, 10s and 1m when nil
	PollInterval time.Duration   `split_words:"true"` // a receiver polls if this is set, and otherwise subscribes
	PollBatch    int             `split_words:"true"` // 10 when zero
}

var notInVariable = regexp.MustCompile(`[^A-Z0-9]`)

// prefix is what the variables of an endpoint begin with, before an underscore.
func prefix(name string) string {
	return "ENDPOINT_" + notInVariable.ReplaceAllString(strings.ToUpper(name), "_")
}

// load returns the settings with the environment laid over them, and the defaults under them.
func (s Settings) load(prefix string) (Settings, error) {
	inCode := s.Headers
	if err := envconfig.Process(prefix, &s); err != nil {
		if bad, ok := errors.AsType[*envconfig.ParseError](err); ok {
			err = fmt.Errorf("%s=%q: %w", bad.KeyName, bad.Value, bad.Err)
		}
		return s, err
	}
	s.Headers = inCode.With(s.Headers)
	s.Transport, s.ExchangeKind = cmp.Or(strings.ToLower(s.Transport), RabbitMQ), cmp.Or(s.ExchangeKind, rabbit.Fanout)
	s.ContentType, s.Workers, s.Prefetch = cmp.Or(s.ContentType, message.JSON), cmp.Or(s.Workers, 8), cmp.Or(s.Prefetch, 32)
	if s.RetryDelays == nil {
		s.RetryDelays = []time.Duration{time.Second, 10 * time.Second, time.Minute}
	}
	return s, cmp.Or(findMisspelt(prefix), s.validate(prefix))
}

// findMisspelt reports a variable that is meant for the endpoint and would be ignored. It looks at
// how the name ends, since ENDPOINT_ORDERS_EU_QUEUE may belong to another.
func findMisspelt(prefix string) error {
	var list strings.Builder
	if err := envconfig.Usagef("", &Settings{}, &list, "{{range .}}{{usage_key .}} {{end}}"); err != nil {
		return err
	}
	fields := strings.Fields(list.String())
	for _, pair := range os.Environ() {
		variable, _, _ := strings.Cut(pair, "=")
		isField := func(field string) bool { return strings.HasSuffix(variable, "_"+field) }
		if strings.HasPrefix(variable, prefix+"_") && !slices.ContainsFunc(fields, isField) {
			return fmt.Errorf("%s is not a setting: after %s_ comes one of %s", variable, prefix, strings.Join(fields, ", "))
		}
	}
	return nil
}

func (s Settings) validate(prefix string) error {
	if _, _, err := message.CodecFor(s.ContentType); err != nil {
		return fmt.Errorf("%s_CONTENT_TYPE: %w", prefix, err)
	}
	const most, tenYears = 65535, 87600 * time.Hour
	badDelay := func(d time.Duration) bool { return d < time.Millisecond || d > tenYears }
	for _, rule := range []struct {
		broken bool
		text   string
	}{
		{s.Transport != RabbitMQ && s.Transport != Memory, "TRANSPORT must be rabbitmq or memory"},
		{s.Transport == Memory && s.ExchangeKind != rabbit.Fanout, "EXCHANGE_KIND must be fanout in memory"},
		{s.ExchangeKind == rabbit.Direct && s.RoutingKey == "", "ROUTING_KEY is needed with a direct exchange"},
		{len(s.Queue) > 200, "QUEUE must be at most 200 bytes long"},
		{len(s.Exchange) > 255, "EXCHANGE must be at most 255 bytes long"},
		{len(s.RoutingKey) > 255, "ROUTING_KEY must be at most 255 bytes long"},
		{s.Lifetime < 0 || s.Lifetime > tenYears, "LIFETIME must be from zero to ten years"},
		{s.Workers < 1 || s.Workers > most, "WORKERS must be from 1 to 65535"},
		{s.Prefetch < 1 || s.Prefetch > most, "PREFETCH must be from 1 to 65535"},
		{slices.ContainsFunc(s.RetryDelays, badDelay), "RETRY_DELAYS must each be from 1ms to ten years"},
		{s.PollInterval < 0, "POLL_INTERVAL must not be negative"},
		{s.PollInterval > 0 && s.Queue == "", "POLL_INTERVAL needs a QUEUE to poll"},
		{s.PollBatch < 0 || s.PollBatch > most, "POLL_BATCH must be from 1 to 65535"},
	} {
		if rule.broken {
			return fmt.Errorf("%s_%s", prefix, rule.text)
		}
	}
	return nil
}
