package message_test

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"log"

	"example.com/warren/shared/message"
	"example.com/warren/shared/sample"
)

// greeting is a string type, so it can travel as plain text.
type greeting string

func (greeting) MessageType() string { return "greeting" }

func ExampleNewAs() {
	order, err := message.NewAs(message.XML, sample.OrderCancelled{Order: "A-1", Reason: "late & cold"})
	fmt.Println(string(order.Body), err)
	text, err := message.NewAs(message.Text, greeting("hello"))
	fmt.Println(string(text.Body), err)
	// Output:
	// <OrderCancelled><order>A-1</order><reason>late &amp; cold</reason></OrderCancelled> <nil>
	// hello <nil>
}

func ExampleDecode() {
	body := `<?xml version="1.0" encoding="ISO-8859-1"?><order><item>caf` + "\xe9" + `</item></order>`
	order, err := message.Decode[sample.OrderPlaced](message.Message{ContentType: message.XML, Body: []byte(body)})
	fmt.Println(order.Item, err)
	// Output: café <nil>
}

type gobCodec struct{}

func (gobCodec) Marshal(body message.Body) ([]byte, error) {
	var data bytes.Buffer
	err := gob.NewEncoder(&data).Encode(body)
	return data.Bytes(), err
}

func (gobCodec) Unmarshal(data []byte, _ string, into any) error {
	return gob.NewDecoder(bytes.NewReader(data)).Decode(into)
}

func ExampleRegisterCodec() {
	message.RegisterCodec("application/x-gob", gobCodec{})

	m, err := message.NewAs("application/x-gob", sample.OrderPlaced{Item: "tea"})
	if err != nil {
		log.Fatal(err)
	}
	order, err := message.Decode[sample.OrderPlaced](m)
	fmt.Println(order.Item, err)
	// Output: tea <nil>
}
