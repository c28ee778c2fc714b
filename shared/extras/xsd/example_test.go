//go:build libxml2

package xsd_test

import (
	"context"
	"embed"
	"fmt"
	"log"

	"example.com/warren/shared/extras/xsd"
	"example.com/warren/shared/memory"
	"example.com/warren/shared/message"
	"example.com/warren/shared/sample"
)

//go:embed testdata/order.xsd
var schemas embed.FS

func Example() {
	var broker memory.Broker
	broker.Declare("orders")

	schema, err := xsd.ReadFS(schemas, "testdata/order.xsd")
	if err != nil {
		log.Fatal(err)
	}
	orders := schema.Publisher(broker.Publisher("orders")) // and schema.Handler(&mux) on the other side

	for _, quantity := range []int{2, 0} {
		m, err := message.NewAs(message.XML, sample.OrderPlaced{Order: "A-1", Item: "tea", Quantity: quantity})
		if err == nil {
			err = orders.Publish(context.Background(), m)
		}
		fmt.Println(err)
	}
	// Output:
	// <nil>
	// invalid message: line 1: Element 'quantity': '0' is not a valid value of the atomic type 'xs:positiveInteger'.
}
