package rabbit

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/warren/shared/message"
)

// The limits of the protocol and the broker. Breaking one on the wire closes the channel or the
// connection, so they are checked here, where only the one message fails.
const (
	maxShortString = 255
	maxHeaderDepth = 16
	usualFrame     = 128 << 10 // the broker's default frame_max
	maxLifetime    = 10 * 365 * 24 * time.Hour
)

// encode returns m as a persistent AMQP message, and at least the size of its header frame.
func encode(m message.Message) (amqp.Publishing, int, error) {
	headers, size, err := encodeTable(m.Headers, 0)
	size += 64 // the frame, the lengths and the properties of fixed size
	for _, field := range [...]struct{ name, text string }{
		{"id", m.ID}, {"type", m.Type}, {"routing key", m.Key}, {"correlation id", m.CorrelationID},
		{"reply-to", m.ReplyTo}, {"app id", m.AppID}, {"user id", m.UserID},
		{"content type", m.ContentType}, {"content encoding", m.ContentEncoding},
	} {
		size += len(field.text)
		err = cmp.Or(err, checkShort(field.name, field.text))
	}
	var expiration string
	if m.Lifetime < 0 || m.Lifetime > maxLifetime {
		err = fmt.Errorf("the lifetime %s is not between zero and ten years", m.Lifetime)
	} else if m.Lifetime > 0 {
		expiration = strconv.FormatInt(milliseconds(m.Lifetime), 10)
	}
	if err != nil {
		return amqp.Publishing{}, 0, fmt.Errorf("%w: %w", message.ErrInvalid, err)
	}
	return amqp.Publishing{
		DeliveryMode: amqp.Persistent,
		MessageId:    m.ID, Type: m.Type, CorrelationId: m.CorrelationID, ReplyTo: m.ReplyTo,
		AppId: m.AppID, UserId: m.UserID, ContentType: m.ContentType, ContentEncoding: m.ContentEncoding,
		Priority: m.Priority, Timestamp: m.Time, Expiration: expiration, Headers: headers, Body: m.Body,
	}, size, nil
}

// Decode returns the message in a delivery, for code that consumes through Client.Channel.
func Decode(d *amqp.Delivery) message.Message {
	m := message.Message{
		ID: d.MessageId, Type: d.Type, Key: d.RoutingKey, CorrelationID: d.CorrelationId, ReplyTo: d.ReplyTo,
		AppID: d.AppId, UserID: d.UserId, ContentType: d.ContentType, ContentEncoding: d.ContentEncoding,
		Priority: d.Priority, Time: d.Timestamp, Headers: decodeTable(d.Headers), Body: d.Body,
	}
	if d.Expiration != "" {
		ms, _ := strconv.ParseInt(d.Expiration, 10, 64) // the broker has checked it
		m.Lifetime = time.Duration(min(max(ms, 1), maxLifetime.Milliseconds())) * time.Millisecond
	}
	return m.Arrived()
}

// Encode returns a message as a publisher would send it, for code that publishes through
// Client.Channel.
func (c *Client) Encode(m message.Message) (amqp.Publishing, error) {
	publishing, size, err := encode(c.stamp(m))
	if size > usualFrame {
		err = fmt.Errorf("%w: its headers must fit one frame of %d bytes", message.ErrTooLarge, usualFrame)
	}
	return publishing, err
}

// stamp fills in what a new message lacks. One that is being passed on keeps its origin.
func (c *Client) stamp(m message.Message) message.Message {
	if m.ID == "" {
		m.ID = message.NewID()
	}
	if m.Received.IsZero() {
		m.AppID = cmp.Or(m.AppID, c.appName)
		if m.Time.IsZero() {
			m.Time = time.Now()
		}
	}
	return m
}

func checkShort(what, text string) error {
	if len(text) > maxShortString {
		return fmt.Errorf("the %s is %d bytes long, and the limit is %d", what, len(text), maxShortString)
	}
	return nil
}

func encodeTable(headers message.Headers, depth int) (table amqp.Table, size int, err error) {
	if len(headers) == 0 {
		return nil, 0, nil
	}
	table = make(amqp.Table, len(headers))
	for name, value := range headers {
		field, n, err := encodeField(value, depth)
		if err = cmp.Or(checkShort("name", name), err); err != nil {
			return nil, 0, fmt.Errorf("header %.40q: %w", name, err)
		}
		table[name] = field
		size += 1 + len(name) + n
	}
	return table, size, nil
}

// encodeField turns a value into one that amqp091-go writes whole: it refuses a []string or a uint,
// and cuts an int to 32 bits. The size is an upper bound.
func encodeField(value any, depth int) (field any, size int, err error) {
	const scalar, prefix = 9, 5
	switch v := value.(type) {
	case nil, bool, int8, uint8, int16, uint16, int32, uint32, int64, time.Time:
		return v, scalar, nil
	case []byte:
		return v, prefix + len(v), nil
	case message.Decimal:
		return amqp.Decimal(v), scalar, nil
	}
	switch v := reflect.ValueOf(value); {
	case v.Kind() == reflect.String:
		return v.String(), prefix + v.Len(), nil
	case v.CanInt():
		return v.Int(), scalar, nil
	case v.CanUint() && v.Uint() <= math.MaxInt64:
		return int64(v.Uint()), scalar, nil
	case v.CanFloat() && !math.IsNaN(v.Float()) && !math.IsInf(v.Float(), 0):
		if v.Kind() == reflect.Float32 {
			return float32(v.Float()), scalar, nil
		}
		return v.Float(), scalar, nil
	case depth >= maxHeaderDepth:
		return nil, 0, errors.New("it is nested too deeply")
	case v.Kind() == reflect.Slice:
		list := make([]any, v.Len())
		for i := range list {
			var n int
			if list[i], n, err = encodeField(v.Index(i).Interface(), depth+1); err != nil {
				return nil, 0, err
			}
			size += n
		}
		return list, prefix + size, nil
	case v.Kind() == reflect.Map && v.Type().Key().Kind() == reflect.String:
		nested := make(message.Headers, v.Len())
		for name, value := range v.Seq2() {
			nested[name.String()] = value.Interface()
		}
		table, size, err := encodeTable(nested, depth+1)
		return table, prefix + size, err
	}
	return nil, 0, fmt.Errorf("AMQP cannot carry this %T", value)
}

// decodeTable converts in place.
func decodeTable(table amqp.Table) message.Headers {
	for name, field := range table {
		table[name] = decodeField(field)
	}
	return message.Headers(table)
}

func decodeField(field any) any {
	switch v := field.(type) {
	case amqp.Table:
		return decodeTable(v)
	case amqp.Decimal:
		return message.Decimal(v)
	case []any:
		for i := range v {
			v[i] = decodeField(v[i])
		}
	}
	return field
}
