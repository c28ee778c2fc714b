package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"example.com/warren/integration/brokertest/internal/engine"
)

type container struct {
	session *engine.Session
	inner   *engine.Container
}

func newContainer(ctx context.Context, port int, password string, flags []string) (*container, error) {
	session, err := engine.Connect(ctx)
	if err != nil {
		return nil, unavailable(err)
	}
	image := cmp.Or(os.Getenv("POSTGRES_IMAGE"), "postgres:17")
	if err := session.Pull(ctx, image, func() {}); err != nil {
		return nil, errors.Join(unavailable(err), session.Close())
	}
	inner, err := session.Create(ctx, engine.Spec{
		Image:    image,
		Hostname: "postgres",
		Env:      map[string]string{"POSTGRES_PASSWORD": password},
		Cmd:      append([]string{"postgres"}, flags...),
		Ports:    map[int]int{5432: port},
	})
	if err != nil {
		return nil, errors.Join(err, session.Close())
	}
	return &container{session: session, inner: inner}, nil
}

func unavailable(dockerErr error) error {
	return fmt.Errorf("%w: install its server (Debian's postgresql, or any postgres on PATH), or start a Docker engine (%w)",
		ErrUnavailable, dockerErr)
}

func (c *container) host() string                              { return c.session.Host }
func (c *container) start(ctx context.Context) error           { return c.inner.Start(ctx) }
func (c *container) stop(ctx context.Context) error            { return c.inner.Stop(ctx) }
func (c *container) running(ctx context.Context) (bool, error) { return c.inner.Running(ctx) }
func (c *container) logs(ctx context.Context) (string, error)  { return c.inner.Logs(ctx) }
func (c *container) close() error                              { return c.session.Close() }
