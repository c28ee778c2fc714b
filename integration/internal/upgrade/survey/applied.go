package survey

import (
	"cmp"
	"context"
	"fmt"

	"example.com/warren/integration/internal/upgrade/definitions"
	"example.com/warren/integration/internal/upgrade/site"
)

// applied is what the broker decided for a queue or an exchange.
type applied struct {
	Type      string            // classic, quorum or stream; direct, topic and so on
	Policy    string            // the name of the policy that matches
	Effective definitions.Table // that policy, merged with the operator's
	Internal  bool              // an exchange that clients may not publish to
}

// listApplied asks the node itself. The management API shows effective policies only through its metrics
// collector, which lags and which the official image turns off; list_queues would start a VM for each vhost.
const listApplied = `
	Row = fun(Kind, {resource, VHost, _, Name}, Type, Object) ->
		Effective = case rabbit_policy:effective_definition(Object) of undefined -> []; Found -> Found end,
		Policy = case rabbit_policy:name(Object) of Named when is_binary(Named) -> Named; _ -> <<>> end,
		#{kind => Kind, vhost => VHost, name => Name, type => Type, policy => Policy, effective => rabbit_data_coercion:to_map(Effective)}
	end,
	[Row(queues, amqqueue:get_name(Q), amqqueue:get_type(Q), Q) || Q <- rabbit_amqqueue:list()] ++
	[(Row(exchanges, Name, Type, X))#{internal => Internal} || X <- rabbit_exchange:list(),
		[{name, Name}, {type, Type}, {internal, Internal}] <- [rabbit_exchange:info(X, [name, type, internal])]]`

// The types of queue.
const (
	Classic = "classic"
	Quorum  = "quorum"
	Stream  = "stream"
)

var queueTypes = map[string]string{"rabbit_classic_queue": Classic, "rabbit_quorum_queue": Quorum, "rabbit_stream_queue": Stream}

// refresh reads what the broker has applied to each queue and exchange.
func (v *Survey) refresh(ctx context.Context, s *site.Site, set definitions.Set) error {
	var rows []struct {
		definitions.ID
		applied
	}
	if err := s.Eval(ctx, listApplied, &rows); err != nil {
		return fmt.Errorf("reading the effective policies: %w", err)
	}
	v.applied, v.expiring = make(map[definitions.ID]applied, len(rows)), map[definitions.ID]bool{}
	for _, row := range rows {
		row.Type = cmp.Or(queueTypes[row.Type], row.Type)
		v.applied[row.ID] = row.applied
	}
	for _, queue := range set.Of(definitions.Queue) {
		v.expiring[queue.ID()] = v.Live(queue).tooShort("expires")
	}
	return nil
}

// Live is one of the user's objects together with what the broker applied to it.
type Live struct {
	definitions.Object
	applied
}

// Live returns the object as it was on the surveyed broker.
func (v *Survey) Live(o definitions.Object) Live { return Live{o, v.applied[o.ID()]} }

// PolicyID names the policy that matches the object.
func (l Live) PolicyID() definitions.ID {
	return definitions.ID{Kind: definitions.Policy, VHost: l.VHost(), Name: l.Policy}
}

// Is reports whether the object is a queue of the given type.
func (l Live) Is(queueType string) bool { return l.Kind == definitions.Queue && l.Type == queueType }

// Sets reports whether an argument or a policy gives a setting, which is named as in a policy.
func (l Live) Sets(name string) bool { return l.Settings().Has("x-"+name) || l.Effective.Has(name) }

// Limit returns the lower of the argument and the policy for a setting such as max-length.
func (l Live) Limit(name string) (limit int64, set bool) {
	byArgument, inArguments := l.Settings().Number("x-" + name)
	byPolicy, inPolicy := l.Effective.Number(name)
	if !inArguments || inPolicy && byPolicy < byArgument {
		return byPolicy, inPolicy
	}
	return byArgument, true
}

func (l Live) tooShort(lifetime string) bool {
	ms, set := l.Limit(lifetime)
	return set && ms < definitions.LongestRehearsal.Milliseconds()
}

// mayExpire reports whether the object is a queue that may delete itself during a rehearsal, or a binding to one.
func (v *Survey) mayExpire(o definitions.Object) bool {
	if o.Kind == definitions.Binding {
		_, destination := o.Ends()
		return v.expiring[destination]
	}
	return v.expiring[o.ID()]
}
