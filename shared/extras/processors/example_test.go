package processors_test

import (
	"context"
	"errors"
	"fmt"

	"example.com/warren/shared/extras/processors"
	"example.com/warren/shared/message"
)

func ExampleChain() {
	urgent := message.HandlerFunc(func(_ context.Context, m message.Message) error {
		if m.Priority < 5 {
			return processors.ErrDeclined
		}
		fmt.Println("urgent took", m.ID)
		return nil
	})
	rest := new(message.Mux)
	rest.Default(func(_ context.Context, m message.Message) error {
		fmt.Println("rest took", m.ID)
		return nil
	})

	var chain processors.Chain // a handler, for message.Serve
	err := errors.Join(chain.Add("urgent", urgent), chain.Add("rest", rest))

	for _, m := range []message.Message{{ID: "A-1", Priority: 9}, {ID: "A-2"}} {
		err = errors.Join(err, chain.Handle(context.Background(), m))
	}
	fmt.Println(err)
	fmt.Println(chain.Add("urgent", urgent))
	fmt.Println(chain.Add("others", rest))
	// Output:
	// urgent took A-1
	// rest took A-2
	// <nil>
	// the processor "urgent" is already registered
	// the processor "others" is already registered as "rest"
}
