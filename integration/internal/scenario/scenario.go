// Package scenario holds what each pair of programs must do, as functions that `go test` and `warren check` both run.
// Scenarios know the programs only as processes: their settings, their lines and what they put on the wire.
package scenario

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/warren/integration/brokertest"
	"example.com/warren/integration/internal/direct"
	"example.com/warren/integration/internal/program"
)

// Scenario is one behaviour.
type Scenario struct {
	Name string // the pattern, a slash, and the behaviour
	// Disruptive scenarios kill programs, cut connections or fail to log in, so they need a target with Cut.
	Disruptive bool

	play func(context.Context, *Env) error
}

// All returns every scenario, grouped by pattern.
func All() []Scenario { return slices.Concat(workQueue, failures, fanout, rpc, scheduler, input) }

// Target is where a scenario runs.
type Target struct {
	URL string
	// Prefix begins the name of every queue and exchange. Without one the programs' default names are used,
	// and the scenario needs a vhost to itself.
	Prefix   string
	Programs *program.Catalog
	// Cut has the broker close every connection to the vhost. It is nil on a broker that is not ours to disturb.
	Cut func(context.Context) error
}

// ErrNeedsFaults is Run's error for a disruptive scenario on a target without Cut. Nothing was run.
var ErrNeedsFaults = errors.New("injects faults, so it runs only on a throwaway broker")

// limit is far beyond what any scenario needs, even on an overloaded machine.
const limit = 2 * time.Minute

// Run plays the scenario. However that ends, it stops the programs and, if they have a prefix, removes its queues and exchanges.
func (s Scenario) Run(ctx context.Context, target Target) error {
	if s.Disruptive && target.Cut == nil {
		return ErrNeedsFaults
	}
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("gave up after %v", limit))
	defer cancel()
	conn, err := direct.Dial(target.URL)
	if err != nil {
		return err
	}
	env := &Env{Target: target, conn: conn, hangUp: context.AfterFunc(ctx, conn.Close)}
	defer env.disconnect()
	if env.dir, env.removeDir, err = brokertest.TempDir(); err != nil {
		return fmt.Errorf("making a working directory: %w", err)
	}
	err = s.play(ctx, env)
	return errors.Join(err, env.tidy(err != nil))
}
