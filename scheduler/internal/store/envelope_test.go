package store

import (
	"encoding/hex"
	"math"
	"reflect"
	"testing"
	"time"

	"example.com/warren/shared/message"
	"example.com/warren/shared/schedule"
)

var everything = schedule.Schedule{Cron: "@daily", Zone: "UTC", Exchange: "x", Message: message.Message{
	ID: "id\xff", Type: "t", Key: "k", CorrelationID: "c", ReplyTo: "r", AppID: "a", ContentType: "text/plain",
	ContentEncoding: "gzip", Priority: 9, Time: time.Unix(1e9, 0), Lifetime: time.Minute,
	Headers: message.Headers{"all": []any{
		nil, true, false, int8(-1), uint8(255), int16(-2), uint16(65535), int32(-3), uint32(math.MaxUint32), int64(math.MinInt64),
		float32(-0.5), -0.1, message.Decimal{Scale: 255, Value: -7}, "\x00\xff", []byte{1}, time.Unix(5, 0), []any{}, message.Headers{"": ""},
	}},
}}

// formatOne is everything, as stores in the field hold it. It must always be readable.
const formatOne = "" +
	"01461e0874696d655480a8d6b907066170705302610863726f6e530c406461696c7904696453066964ff066b657953026b0a7265706c795302721065" +
	"786368616e6765530278106c69666574696d656cc0a90710656e636f64696e675308677a697004747a530655544316636f7272656c6174696f6e5302" +
	"630e68656164657273460206616c6c41245674027400620142fe03730375feff07490569feffffff1f6cffffffffffffffffff0166808080f01764cb" +
	"99b3e6cc99b3c68001448118530400ff780201540a4100460200530008747970655302740e636f6e74656e745314746578742f706c61696e10707269" +
	"6f726974794212"

func TestEnvelopesAreReadBackWhole(t *testing.T) {
	today, err := encodeEnvelope(everything)
	must(t, err)
	stored, err := hex.DecodeString(formatOne)
	must(t, err)
	for _, data := range [][]byte{today, stored} {
		if got, err := decodeEnvelope(data); err != nil || !reflect.DeepEqual(got, everything) {
			t.Errorf("got %+v, %v\nwant %+v", got, err, everything)
		}
	}
}

func TestAnEnvelopeThatIsCutShortIsNoticed(t *testing.T) {
	data, err := encodeEnvelope(everything)
	must(t, err)
	for n := range data {
		if _, err := decodeEnvelope(data[:n]); err == nil {
			t.Fatalf("%d of %d bytes passed for an envelope", n, len(data))
		}
	}
}
