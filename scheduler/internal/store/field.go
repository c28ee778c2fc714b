package store

import (
	"encoding/binary"
	"fmt"
	"math"
	"time"

	"example.com/warren/shared/message"
)

// A field is stored as AMQP's letter for its type, and then its value: numbers and lengths as
// varints, and strings as they are. JSON would lose a number's width, and bytes that are not UTF-8.

func appendField(data []byte, value any) (_ []byte, err error) {
	number := func(letter byte, n int64) ([]byte, error) { return binary.AppendVarint(append(data, letter), n), nil }
	switch v := value.(type) {
	case nil:
		return append(data, 'V'), nil
	case bool:
		if v {
			return number('t', 1)
		}
		return number('t', 0)
	case int8:
		return number('b', int64(v))
	case uint8:
		return number('B', int64(v))
	case int16:
		return number('s', int64(v))
	case uint16:
		return number('u', int64(v))
	case int32:
		return number('I', int64(v))
	case uint32:
		return number('i', int64(v))
	case int64:
		return number('l', v)
	case float32:
		return number('f', int64(math.Float32bits(v)))
	case float64:
		return number('d', int64(math.Float64bits(v)))
	case time.Time:
		return number('T', v.Unix())
	case message.Decimal:
		return number('D', int64(v.Value)<<8|int64(v.Scale))
	case string:
		return appendText(append(data, 'S'), v), nil
	case []byte:
		return appendText(append(data, 'x'), v), nil
	case []any:
		data, _ = number('A', int64(len(v)))
		for _, element := range v {
			if data, err = appendField(data, element); err != nil {
				return nil, err
			}
		}
		return data, nil
	case message.Headers:
		data, _ = number('F', int64(len(v)))
		for name, element := range v {
			if data, err = appendField(appendText(data, name), element); err != nil {
				return nil, err
			}
		}
		return data, nil
	}
	return nil, fmt.Errorf("a header holds a %T, which is no AMQP type", value)
}

func appendText[Text string | []byte](data []byte, text Text) []byte {
	return append(binary.AppendVarint(data, int64(len(text))), text...)
}

// fieldReader reads what appendField wrote. Past any damage it yields zeroes.
type fieldReader struct {
	data   []byte
	broken bool
}

func (r *fieldReader) field() any {
	if len(r.data) == 0 {
		return r.fail()
	}
	letter := r.data[0]
	r.data = r.data[1:]
	switch letter {
	case 'V':
		return nil
	case 'S':
		return r.text()
	case 'x':
		return []byte(r.text())
	case 'A':
		list := make([]any, r.length())
		for i := range list {
			list[i] = r.field()
		}
		return list
	case 'F':
		table := message.Headers{}
		for range r.length() {
			name := r.text()
			table[name] = r.field()
		}
		return table
	}
	return r.scalar(letter, r.number())
}

func (r *fieldReader) scalar(letter byte, n int64) any {
	switch letter {
	case 't':
		return n != 0
	case 'b':
		return int8(n)
	case 'B':
		return uint8(n)
	case 's':
		return int16(n)
	case 'u':
		return uint16(n)
	case 'I':
		return int32(n)
	case 'i':
		return uint32(n)
	case 'l':
		return n
	case 'f':
		return math.Float32frombits(uint32(n))
	case 'd':
		return math.Float64frombits(uint64(n))
	case 'T':
		return time.Unix(n, 0)
	case 'D':
		return message.Decimal{Scale: uint8(n), Value: int32(n >> 8)}
	}
	return r.fail()
}

func (r *fieldReader) number() int64 {
	n, size := binary.Varint(r.data)
	if size <= 0 {
		r.fail()
		return 0
	}
	r.data = r.data[size:]
	return n
}

// length reads a count of things that each take at least a byte.
func (r *fieldReader) length() int {
	n := r.number()
	if n < 0 || n > int64(len(r.data)) {
		r.fail()
		return 0
	}
	return int(n)
}

func (r *fieldReader) text() string {
	n := r.length()
	text := string(r.data[:n])
	r.data = r.data[n:]
	return text
}

func (r *fieldReader) fail() any {
	r.data, r.broken = nil, true
	return nil
}
