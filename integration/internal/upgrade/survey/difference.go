package survey

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/warren/integration/internal/upgrade/definitions"
	"example.com/warren/integration/internal/upgrade/report"
)

// meaningful are the fields of an export that change what an object does. Versions differ in the others.
var meaningful = []string{
	"durable", "auto_delete", "internal", "pattern", "priority", "apply-to", "configure", "write", "read", "value",
}

// meaning returns those of the stored object's fields and settings that matter, and whether it is stored.
func (v *Survey) meaning(o definitions.Object) (definitions.Table, bool) {
	stored, held := v.stored[o.ID()]
	meaning := stored.Settings().Without("x-queue-type") // some versions add it; the type in effect is below
	for _, field := range meaningful {
		if stored.Has(field) {
			meaning[field] = stored.Table[field]
		}
	}
	if kind := v.applied[o.ID()].Type; kind != "" {
		meaning["type"] = kind
	} else if o.Kind == definitions.User {
		meaning["tags"] = stored.Table["tags"]
	}
	return meaning, held
}

// Mirrored reports whether a policy mirrors the queue.
func (l Live) Mirrored() bool { return l.Is(Classic) && l.Effective.Has("ha-mode") }

// PolicyChange describes how the effective policy of a queue or exchange changed, or returns "".
// It ignores the given keys, and mirroring, which is a finding about the policy.
func PolicyChange(was, now Live, ignore []string) string {
	if was.Type == "" || now.Type == "" {
		return ""
	}
	relevant := func(policy definitions.Table) definitions.Table {
		policy = policy.Without(ignore...)
		maps.DeleteFunc(policy, func(key string, _ any) bool { return strings.HasPrefix(key, "ha-") })
		return policy
	}
	return difference(relevant(was.Effective), relevant(now.Effective))
}

func difference(was, now definitions.Table) string {
	show := func(table definitions.Table, key string) string {
		if !table.Has(key) {
			return "unset"
		}
		text, _ := json.Marshal(table[key]) // a table holds only what JSON can
		return string(text)
	}
	var changes []string
	for _, key := range slices.Compact(slices.Sorted(slices.Values(append(was.Keys(), now.Keys()...)))) {
		if before, after := show(was, key), show(now, key); before != after {
			changes = append(changes, fmt.Sprintf("%s was %s and is %s", key, before, after))
		}
	}
	return strings.Join(changes, ", ")
}

// routing returns a finding for each exchange that sent a sample to other queues than before.
func (c Comparison) routing() []report.Finding {
	erratic := c.erratic()
	changes := map[definitions.ID][]string{}
	for message, was := range c.Before.routes {
		change := c.onTarget(func(v *Survey) string {
			now, tried := v.routes[message]
			// A queue that is missing on either side is a finding of its own.
			comparable := func(queues []string) []string {
				return slices.DeleteFunc(slices.Clone(queues), func(name string) bool {
					id := definitions.ID{Kind: definitions.Queue, VHost: message.exchange.VHost, Name: name}
					return erratic[id] || c.Before.expiring[id] || c.Before.applied[id].Type == "" || v.applied[id].Type == ""
				})
			}
			if before, after := comparable(was), comparable(now); tried && !slices.Equal(before, after) {
				return fmt.Sprintf("%s reached [%s] and now reaches [%s]", message, report.List(before), report.List(after))
			}
			return ""
		})
		if change != "" {
			changes[message.exchange] = append(changes[message.exchange], change)
		}
	}
	var findings []report.Finding
	for exchange, all := range changes {
		evidence := fmt.Sprintf("%s (%s changed)", slices.Min(all), report.Count(len(all), "sample"))
		findings = append(findings, routedDifferently.About(exchange.String(), evidence))
	}
	return findings
}

// erratic returns what lies behind an exchange that routes at random or by hash, where two brokers need not agree.
func (c Comparison) erratic() map[definitions.ID]bool {
	next := map[definitions.ID][]definitions.ID{}
	for _, binding := range c.Set.Of(definitions.Binding) {
		source, destination := binding.Ends()
		next[source] = append(next[source], destination)
	}
	erratic := map[definitions.ID]bool{}
	var spread func(definitions.ID)
	spread = func(from definitions.ID) {
		for _, to := range next[from] {
			if !erratic[to] {
				erratic[to] = true
				spread(to)
			}
		}
	}
	for _, exchange := range c.Set.Of(definitions.Exchange) {
		if !definitions.RoutesByBindings(exchange.Text("type")) {
			spread(exchange.ID())
		}
	}
	return erratic
}
