// Package survey finds out what a broker makes of the user's definitions: what it imports,
// what it lets clients declare, which policies apply, where messages go and whether they
// stay. Compare turns the differences between surveys into findings.
package survey

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"example.com/warren/integration/internal/upgrade/definitions"
	"example.com/warren/integration/internal/upgrade/site"
)

// Refusals holds the broker's reason for each object that it turned down.
type Refusals map[definitions.ID]string

// Survey is what one broker made of the definitions.
type Survey struct {
	Version string
	// NotImported and NotDeclared are what an import and an AMQP client were refused.
	NotImported, NotDeclared Refusals
	// InParts says that the broker refused to import the definitions in one request.
	InParts bool

	stored   map[definitions.ID]definitions.Object // the broker's own export, before any client declared anything
	applied  map[definitions.ID]applied
	routes   map[sample][]string
	expiring map[definitions.ID]bool // queues that may delete themselves during a rehearsal
}

// Load imports the definitions into an empty broker and reads them back.
func Load(ctx context.Context, s *site.Site, set definitions.Set) (*Survey, error) {
	refusals, inParts, err := Import(ctx, s, set)
	if err != nil {
		return nil, err
	}
	survey, err := Read(ctx, s, set)
	if err != nil {
		return nil, err
	}
	survey.NotImported, survey.InParts = refusals, inParts
	return survey, nil
}

// Read reads back what the broker holds, and the policies in effect.
func Read(ctx context.Context, s *site.Site, set definitions.Set) (*Survey, error) {
	var export json.RawMessage
	if err := s.Get(ctx, "/api/definitions", &export); err != nil {
		return nil, fmt.Errorf("exporting the definitions: %w", err)
	}
	stored, err := definitions.Parse(export)
	if err != nil {
		return nil, fmt.Errorf("reading the export of %s: %w", s.Version(), err)
	}
	survey := &Survey{Version: s.Version(), stored: map[definitions.ID]definitions.Object{}}
	for _, o := range stored.Objects {
		survey.stored[o.ID()] = o
	}
	return survey, survey.refresh(ctx, s, set)
}

// Exercise does what the user's clients will: it declares every queue, exchange and binding
// again, and publishes to every exchange. The messages stay in the queues.
func (v *Survey) Exercise(ctx context.Context, s *site.Site, set definitions.Set) (err error) {
	for _, vhost := range set.Of(definitions.VHost) {
		if !v.Holds(vhost) {
			continue
		}
		if err := s.Admit(ctx, vhost.Name()); err != nil {
			return err
		}
	}
	reachable := slices.DeleteFunc(slices.Clone(set.Objects), func(o definitions.Object) bool {
		_, exists := v.stored[definitions.ID{Kind: definitions.VHost, Name: o.VHost()}]
		return !exists || builtIn(o)
	})
	if v.NotDeclared, err = Declare(ctx, s, reachable); err != nil {
		return err
	}
	if err := v.refresh(ctx, s, set); err != nil {
		return err
	}
	v.routes, err = route(ctx, s, v.samples(set.Holding(reachable)))
	return err
}

// Holds reports whether the broker had the object when it was read back.
func (v *Survey) Holds(o definitions.Object) bool {
	_, stored := v.stored[o.ID()]
	return stored || builtIn(o)
}

// Accepts reports whether the broker both imported the object and let a client declare it.
// A queue that has expired since, with its bindings, counts as imported.
func (v *Survey) Accepts(o definitions.Object) bool {
	return v.NotImported[o.ID()] == "" && v.NotDeclared[o.ID()] == "" && (v.Holds(o) || v.mayExpire(o))
}

// builtIn reports whether every vhost has the object, which no export lists and no client may declare.
func builtIn(o definitions.Object) bool {
	return o.Kind == definitions.Exchange && (o.Name() == "" || strings.HasPrefix(o.Name(), "amq.")) ||
		o.Kind == definitions.Binding && o.Text("source") == ""
}

// Import imports the set whole or, if the broker refuses that, in halves, and so on down to
// single objects. A broker stops at the first object that it refuses, which would hide the rest.
func Import(ctx context.Context, s *site.Site, set definitions.Set) (refusals Refusals, inParts bool, _ error) {
	refusals = Refusals{}
	var try func(objects []definitions.Object) error
	try = func(objects []definitions.Object) error {
		err := s.Import(ctx, set.Holding(objects).JSON())
		reason, refused := site.Refused(err)
		switch {
		case !refused || len(objects) == 0:
			return err
		case len(objects) > 1:
			inParts = true
			half := len(objects) / 2
			if err := try(objects[:half]); err != nil {
				return err
			}
			return try(objects[half:])
		case objects[0].Kind == definitions.User:
			reason = "the broker's answer is not shown, since it may quote the password"
		}
		refusals[objects[0].ID()] = reason
		return nil
	}
	if err := try(set.Objects); err != nil {
		return nil, false, fmt.Errorf("importing the definitions into %s: %w", s.Version(), err)
	}
	return refusals, inParts, nil
}
