package upgrade

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"example.com/warren/integration/brokertest"
	"example.com/warren/integration/internal/upgrade/definitions"
	"example.com/warren/integration/internal/upgrade/report"
	"example.com/warren/integration/internal/upgrade/site"
)

var mirroringStopsBoot = report.Finding{
	Severity: report.Blocker,
	Summary:  "An upgraded node cannot rejoin the cluster while any policy asks for mirroring",
	Fix:      "Take the ha-* keys out of every policy before restarting the first node, as the steps say; the rehearsal did so and went on.",
}

// mirroringStops reports whether an upgraded node did not boot because its peers still mirror. A lone node does boot.
func (r roll) mirroringStops(err error) bool {
	failure, refused := errors.AsType[*brokertest.BootError](err)
	return refused && r.request.Nodes > 1 && r.surveys.Mended == nil && strings.Contains(failure.Log, "classic_queue_mirroring")
}

// endMirroring corrects the mirroring policies through a node that still runs, so that they hide nothing further on.
func (r roll) endMirroring(ctx context.Context, stop int, failure error) error {
	r.say("taking mirroring out of the policies, since the node does not boot with it")
	mirroring := slices.DeleteFunc(slices.Clone(r.set.Objects), func(o definitions.Object) bool {
		return !o.IsPolicy() || !o.Settings().Has("ha-mode") || !r.surveys.Before.Accepts(o)
	})
	r.surveys.Mended = map[definitions.ID]bool{}
	var names []string
	for _, policy := range mirroring {
		r.surveys.Mended[policy.ID()], names = true, append(names, policy.ID().String())
		if !r.changes[policy.ID()].LeftOut {
			continue
		}
		if err := r.cluster.DeletePolicy(ctx, policy); err != nil {
			return fmt.Errorf("deleting %s: %w", policy.ID(), err)
		}
	}
	r.report.Add(mirroringStopsBoot.About("cluster", fmt.Sprintf("with %s, a node of %s says: %s",
		report.List(names), r.report.Path[stop], site.FirstError(failure))))
	return r.cluster.Import(ctx, r.changes.Apply(r.set.Holding(mirroring)).JSON())
}
