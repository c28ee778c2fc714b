// Package mend writes the user's definitions as they should be on the target.
// What to take out of an object is found by trying it on the target.
package mend

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"example.com/warren/integration/internal/upgrade/definitions"
	"example.com/warren/integration/internal/upgrade/site"
	"example.com/warren/integration/internal/upgrade/survey"
)

// Change is what has to be different about one object.
type Change struct {
	definitions.ID
	// Refused are the settings that the target turns down, and may include survey.Transient.
	Refused []string
	// ClassicOnly are the settings that go because a mirrored queue becomes a quorum queue.
	ClassicOnly []string
	// Quorum is set for such a queue, and for a policy that has to follow it.
	Quorum bool
	// StaysClassic says why a mirrored queue cannot become one.
	StaysClassic string
	// LeftOut is set for an object that cannot be mended, and for a policy with nothing left in it.
	LeftOut bool
}

// Changes are all that the definitions need.
type Changes map[definitions.ID]Change

// classicOnly are the settings, as a policy names them, that tune a classic queue and mean nothing to a quorum queue.
var classicOnly = []string{"queue-mode", "queue-version", "queue-master-locator"}

// Plan works out the changes. fresh is the survey of target, and before that of the old version.
func Plan(ctx context.Context, target *site.Site, set definitions.Set, before, fresh *survey.Survey) (Changes, error) {
	const vhost = "warren-rehearsal-trials"
	err := target.AddVHost(ctx, vhost)
	if err != nil {
		return nil, fmt.Errorf("making a vhost to try corrections in: %w", err)
	}
	t := &trial{target: target, vhost: vhost, known: map[string]string{}}
	changes := Changes{}
	for _, o := range set.Objects {
		change := Change{ID: o.ID()}
		source, destination := o.Ends()
		switch {
		case o.Kind == definitions.Binding && (changes[source].LeftOut || changes[destination].LeftOut):
			change.LeftOut = true
		case fresh.Accepts(o), o.Kind == definitions.Binding && mendsAnEnd(changes, o, before, fresh):
			continue
		default:
			if change.Refused, err = t.blame(ctx, o); err != nil {
				return nil, fmt.Errorf("trying corrections of %s: %w", o.ID(), err)
			}
			change.LeftOut = len(change.Refused) == 0
		}
		changes[o.ID()] = change
	}
	if err := changes.replaceMirroring(ctx, t, set, before); err != nil {
		return nil, err
	}
	for _, o := range set.Objects {
		if change, changed := changes[o.ID()]; changed && o.IsPolicy() && len(change.apply(o).Settings()) == 0 {
			change.LeftOut = true
			changes[o.ID()] = change
		}
	}
	return changes, nil
}

// mendsAnEnd reports whether a binding failed only for want of a queue or exchange that is being mended.
func mendsAnEnd(changes Changes, binding definitions.Object, before, fresh *survey.Survey) bool {
	source, destination := binding.Ends()
	return len(changes[source].Refused)+len(changes[destination].Refused) > 0 && before.Accepts(binding) && fresh.NotDeclared[binding.ID()] == ""
}

// replaceMirroring makes quorum queues of the mirrored ones, if the target has no mirroring.
func (c Changes) replaceMirroring(ctx context.Context, t *trial, set definitions.Set, before *survey.Survey) error {
	if !slices.ContainsFunc(set.Objects, func(o definitions.Object) bool {
		return before.Accepts(o) && slices.Contains(c[o.ID()].Refused, "ha-mode")
	}) {
		return nil
	}
	followers := map[definitions.ID]bool{}
	for _, queue := range set.Of(definitions.Queue) {
		live, change := before.Live(queue), c[queue.ID()]
		if !live.Mirrored() || change.LeftOut {
			continue
		}
		change.ID = queue.ID()
		converted := change.toQuorum(queue, "x-")
		obstacle, err := t.quorumObstacle(ctx, live, converted.apply(queue))
		if err != nil {
			return fmt.Errorf("trying %s as a quorum queue: %w", queue.ID(), err)
		}
		if change.StaysClassic = obstacle; obstacle == "" {
			change = converted
			followers[live.PolicyID()] = true
		}
		c[queue.ID()] = change
	}
	for _, policy := range set.Of(definitions.Policy) {
		if followers[policy.ID()] {
			c[policy.ID()] = c[policy.ID()].toQuorum(policy, "")
		}
	}
	return nil
}

func (c Change) toQuorum(o definitions.Object, prefix string) Change {
	c.ID, c.Quorum = o.ID(), true
	for _, name := range classicOnly {
		if key := prefix + name; o.Settings().Has(key) && !slices.Contains(c.Refused, key) {
			c.ClassicOnly = append(c.ClassicOnly, key)
		}
	}
	return c
}

// Removed returns every setting that the change takes out.
func (c Change) Removed() []string { return slices.Concat(c.Refused, c.ClassicOnly) }

func (c Change) apply(o definitions.Object) definitions.Object {
	if removed := c.Removed(); len(removed) > 0 {
		o = without(o, removed)
	}
	switch {
	case c.Quorum && o.Kind == definitions.Queue:
		o = o.WithSettings(o.Settings().With("x-queue-type", survey.Quorum))
		o.Table = o.Without("type") // rabbitmqctl exports it; an import goes by the argument
	case c.Quorum && strings.HasPrefix(o.Text("apply-to"), "classic"):
		o = o.With("apply-to", "queues")
	}
	return o
}

func without(o definitions.Object, keys []string) definitions.Object {
	if slices.Contains(keys, survey.Transient) {
		o = o.With("durable", true)
	}
	return o.WithSettings(o.Settings().Without(keys...))
}

// Apply returns the corrected definitions. Whatever has no change, credentials and shovels included, is as it was.
func (c Changes) Apply(set definitions.Set) definitions.Set {
	var objects []definitions.Object
	for _, o := range set.Objects {
		if change := c[o.ID()]; !change.LeftOut {
			objects = append(objects, change.apply(o))
		}
	}
	return set.Holding(objects)
}
