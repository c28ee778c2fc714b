package registry_test

import (
	"context"
	"fmt"
	"log"

	"example.com/warren/shared/extras/registry"
	"example.com/warren/shared/message"
	"example.com/warren/shared/sample"
)

func ExampleTrack() {
	ctx := context.Background()
	var mux message.Mux
	message.Handle(&mux, func(_ context.Context, m message.Message, _ sample.OrderPlaced) error {
		fmt.Println("handling", m.ID)
		return nil
	})

	store := new(registry.Memory) // or sqlite.Open, or postgres.Open
	handler := registry.Track(store, "orders", &mux, registry.Options{KeepBody: true})

	order := message.Message{ID: "A-1", Type: "order.placed", Body: []byte(`{"item":"tea"}`)}
	for _, m := range []message.Message{order, order, {ID: "A-2", Type: "order.lost"}} {
		fmt.Println(m.ID, "returned", handler.Handle(ctx, m))
	}

	stuck, err := store.Find(ctx, registry.Query{State: registry.UnableToDispatch})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(stuck[0].ID, stuck[0].State, stuck[0].Attempts)
	// Output:
	// handling A-1
	// A-1 returned <nil>
	// A-1 returned <nil>
	// A-2 returned no handler for message type "order.lost"
	// A-2 unable-to-dispatch 1
}
