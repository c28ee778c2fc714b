package endpoint_test

import (
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"example.com/warren/shared/extras/endpoint"
	"example.com/warren/shared/message"
	"example.com/warren/shared/service"
)

func directory() *endpoint.Directory {
	return endpoint.New(nil, map[string]endpoint.Settings{
		"big-orders": {Queue: "big", Workers: 2, Lifetime: time.Hour, Headers: message.Headers{"a": "code", "b": "code"}},
	})
}

func TestTheEnvironmentIsLaidOverTheCode(t *testing.T) {
	t.Setenv("ENDPOINT_BIG_ORDERS_WORKERS", "3")
	t.Setenv("ENDPOINT_BIG_ORDERS_HEADERS", "b:environment")
	t.Setenv("ENDPOINT_BIG_ORDERS_EU_QUEUE", "that of another endpoint")
	t.Setenv("QUEUE", "that of the program")
	receiver, err := directory().Receiver("big-orders")
	if err != nil {
		t.Fatal(err)
	}
	s := receiver.Settings
	if s.Queue != "big" || s.Workers != 3 || s.Lifetime != time.Hour || !reflect.DeepEqual(s.Headers, message.Headers{"a": "code", "b": "environment"}) {
		t.Errorf("got %+v", s)
	}
}

func TestABadSettingIsAUsageErrorThatNamesIt(t *testing.T) {
	for field, value := range map[string]string{
		"CONTENT_TYPE": "application/x-protobuf", "TRANSPORT": "pigeon", "QUEUE_TYPE": "stream", "WORKERS": "-1",
		"LIFETIME": "5", "POLL_BATCH": "70000", "RETRY_DELAYS": "1s,0s", "HEADERS": "bare", "QEUUE": "misspelt",
	} {
		t.Run(field, func(t *testing.T) {
			variable := "ENDPOINT_BIG_ORDERS_" + field
			t.Setenv(variable, value)
			_, err := directory().Sender("big-orders")
			if !errors.As(err, new(service.UsageError)) || !strings.Contains(err.Error(), variable) {
				t.Errorf("got %v", err)
			}
		})
	}
}
