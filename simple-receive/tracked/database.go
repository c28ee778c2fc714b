package main

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"strings"

	"example.com/warren/shared/extras/registry"
	"example.com/warren/shared/extras/registry/postgres"
	"example.com/warren/shared/extras/registry/sqlite"
	"example.com/warren/shared/extras/registry/sqlstore"
	"example.com/warren/shared/jsonl"
	"example.com/warren/shared/service"
)

//go:embed *.sql
var migrations embed.FS

// open opens the registry, and keeps this program's own table beside it.
func open(ctx context.Context, url string) (*sqlstore.Store, error) {
	engine := sqlite.Open
	if url = strings.TrimSpace(url); strings.HasPrefix(url, "postgres://") || strings.HasPrefix(url, "postgresql://") {
		engine = postgres.Open
	}
	store, err := engine(ctx, url)
	if errors.Is(err, sqlstore.ErrAddress) {
		return nil, service.Usagef("REGISTRY_URL is %w", err)
	}
	if err != nil {
		return nil, fmt.Errorf("REGISTRY_URL: %w", err)
	}
	if err := store.Migrate(ctx, "tracked_version", migrations); err != nil {
		return nil, errors.Join(fmt.Errorf("preparing the table tracked_orders: %w", err), store.Close())
	}
	return store, nil
}

// status prints what became of a message. QUEUE chooses between queues that both had it.
func status(ctx context.Context, cfg config, args []string, out *jsonl.Output) error {
	if len(args) != 2 || args[0] != "status" || args[1] == "" {
		return service.Usagef(`the only command is "status ID"`)
	}
	store, err := open(ctx, cfg.RegistryURL)
	if err != nil {
		return err
	}
	defer store.Close()

	records, err := store.Find(ctx, registry.Query{ID: args[1]})
	if err != nil {
		return err
	}
	for _, r := range records {
		if r.Queue == cfg.Queue || len(records) == 1 {
			return out.Print(map[string]string{"id": r.ID, "state": string(r.State)})
		}
	}
	if len(records) > 1 {
		return fmt.Errorf("%d queues had the message %q: choose one with QUEUE, such as %q", len(records), args[1], records[0].Queue)
	}
	return fmt.Errorf("the registry has no message %q: it has not been handled yet, or REGISTRY_URL is not the receiver's", args[1])
}
