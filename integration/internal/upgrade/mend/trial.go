package mend

import (
	"context"
	"slices"
	"strconv"

	"example.com/warren/integration/internal/upgrade/definitions"
	"example.com/warren/integration/internal/upgrade/site"
	"example.com/warren/integration/internal/upgrade/survey"
)

// trial tries copies of objects on the target, in a vhost of its own.
type trial struct {
	target *site.Site
	vhost  string
	copies int
	known  map[string]string // the refusal, or "", for each shape that was tried
}

// freeText are the settings whose value is a name, which differs from queue to queue and is never the trouble.
var freeText = []string{"x-dead-letter-exchange", "x-dead-letter-routing-key", "dead-letter-exchange", "dead-letter-routing-key"}

// refusal returns the target's reason for turning a copy of the object down, or "".
// Thousands of queues come in a few shapes, and each shape is tried once.
func (t *trial) refusal(ctx context.Context, o definitions.Object) (string, error) {
	shape := o.With("name", "").With("vhost", t.vhost)
	for _, key := range freeText {
		if shape.Settings().Text(key) != "" {
			shape = shape.WithSettings(shape.Settings().With(key, "name"))
		}
	}
	if known, tried := t.known[string(o.Kind)+shape.String()]; tried {
		return known, nil
	}
	t.copies++
	specimen := shape.With("name", "trial-"+strconv.Itoa(t.copies))
	var refusals survey.Refusals
	var err error
	if o.IsPolicy() {
		refusals, _, err = survey.Import(ctx, t.target, definitions.Set{Objects: []definitions.Object{matchingNothing(specimen)}})
	} else {
		refusals, err = survey.Declare(ctx, t.target, []definitions.Object{specimen})
	}
	t.known[string(o.Kind)+shape.String()] = refusals[specimen.ID()]
	return refusals[specimen.ID()], err
}

// matchingNothing keeps a policy on trial away from the queues on trial.
func matchingNothing(policy definitions.Object) definitions.Object {
	const pattern = "^nothing$"
	if policy.Kind == definitions.Parameter {
		return policy.With("value", policy.Table.Table("value").With("pattern", pattern))
	}
	return policy.With("pattern", pattern)
}

// blame returns the settings without which the target accepts the object, or none if that does not help.
// It takes them all away, and then gives back each one that the target tolerates.
func (t *trial) blame(ctx context.Context, o definitions.Object) ([]string, error) {
	if o.Kind != definitions.Queue && o.Kind != definitions.Exchange && !o.IsPolicy() {
		return nil, nil
	}
	suspects := o.Settings().Keys()
	if i := slices.Index(suspects, "x-queue-type"); i >= 0 { // the type comes back first, so that it is not blamed for an argument
		suspects = slices.Insert(slices.Delete(suspects, i, i+1), 0, "x-queue-type")
	}
	if o.Kind == definitions.Queue && !o.Flag("durable") {
		suspects = append(suspects, survey.Transient)
	}
	tolerates := func(blamed []string) (bool, error) {
		candidate := without(o, blamed)
		if o.IsPolicy() && len(candidate.Settings()) == 0 {
			return true, nil // there is nothing left to refuse
		}
		refusal, err := t.refusal(ctx, candidate)
		return refusal == "", err
	}
	if ok, err := tolerates(suspects); !ok || err != nil {
		return nil, err
	}
	blamed := suspects
	for _, key := range slices.Concat(suspects, suspects) { // twice, for a setting that needs a later one
		fewer := slices.DeleteFunc(slices.Clone(blamed), func(other string) bool { return other == key })
		ok, err := tolerates(fewer)
		if err != nil {
			return nil, err
		}
		if ok {
			blamed = fewer
		}
	}
	return blamed, nil
}

// quorumObstacle says why a mirrored queue cannot become the given quorum queue, or returns "".
func (t *trial) quorumObstacle(ctx context.Context, mirrored survey.Live, quorum definitions.Object) (string, error) {
	const overflow = "reject-publish-dlx" // a quorum queue accepts it, and then drops its oldest messages instead
	switch {
	case !mirrored.Flag("durable"):
		return "it is not durable", nil
	case mirrored.Settings().Text("x-overflow") == overflow || mirrored.Effective.Text("overflow") == overflow:
		return "quorum queues have no " + overflow, nil
	}
	return t.refusal(ctx, quorum)
}
