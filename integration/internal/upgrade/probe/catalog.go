package probe

import (
	"math"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/warren/integration/internal/upgrade/definitions"
	"example.com/warren/integration/internal/upgrade/report"
	"example.com/warren/integration/internal/upgrade/survey"
)

// catalog lists the probes. It says what a difference would mean, never which version has one.
var catalog = []probe{
	{"Quorum queue with no delivery limit, reject and requeue", deliveries(reject), limit(unset), limitChanged},
	{"Quorum queue with no delivery limit, nack and requeue", deliveries(nack), limit(unset), nackChanged},
	{"Quorum queue with x-delivery-limit 3, reject and requeue", deliveries(reject, 3), limit(finite), limitChanged},
	{"Quorum queue with x-delivery-limit 3, nack and requeue", deliveries(nack, 3), limit(finite), nackChanged},
	{"Quorum queue with x-delivery-limit -1, reject and requeue", deliveries(reject, -1), limit(negative), limitChanged},
	{"Quorum queue with x-delivery-limit 2147483647, channel closed", deliveries(abandon, math.MaxInt32), limit(huge), limitChanged},
	{"Quorum queue's order of priorities 1 1 5 5 9 9", priorityOrder, isQuorum, always(report.Note,
		"Messages that carry a priority leave a quorum queue in another order",
		"Nothing, unless publishers set priorities. If they do and order matters, stop setting them.")},
	{"Mandatory reply to direct reply-to", mandatoryReply, nil, always(report.Note,
		"A mandatory reply to direct reply-to is returned differently",
		"Check any RPC server that acts on returned replies.")},
	{"Message of 17 MiB", largeMessage, nil, ifRefused(
		"Large messages that were accepted now close the publisher's channel",
		"If you send messages over 16 MiB, set max_message_size in rabbitmq.conf before upgrading.")},
	{"Connection with frame_max 4096", smallFrames, nil, ifRefused(
		"Clients that ask for a frame_max of 4096 can no longer connect",
		"Upgrade such clients (older amqplib for Node.js is one), or have them ask for 8192 or more.")},
	{"Global prefetch of 1 with two consumers", globalPrefetch, nil, always(report.Warning,
		"A global prefetch no longer limits a channel as it did",
		"Have clients that call basic.qos with global set use a prefetch for each consumer.")},

	{"Declare with x-queue-master-locator", declares(amqp.Table{masterLocator: "min-masters"}), has(masterLocator), nil},
	{"Declare with x-queue-version 1", declares(amqp.Table{"x-queue-version": 1}), isVersionOne, nil},
	{"Declare a classic queue with x-consumer-timeout", declares(amqp.Table{"x-consumer-timeout": 3_600_000}), hasOn(survey.Classic, "x-consumer-timeout"), nil},
	{"Declare with x-queue-mode lazy", declares(amqp.Table{"x-queue-mode": "lazy"}), has("x-queue-mode"), nil},
	{"Declare a quorum queue with x-max-priority", declares(amqp.Table{"x-queue-type": survey.Quorum, "x-max-priority": 5}), hasOn(survey.Quorum, "x-max-priority"), nil},
	{"Declare a transient non-exclusive queue", transientQueue, isTransient, nil},
	{"Bind with the topic key #.a.#.b.#", manyHashes, hasManyHashes, nil},
	{"Import a policy with ha-mode", imports(definitions.Policy, definitions.Table{
		"pattern": "^mirrored$", "apply-to": "queues", "priority": 0, "definition": definitions.Table{"ha-mode": "all"},
	}), isMirroring, nil},
	{"Import a queue with x-queue-master-locator", imports(definitions.Queue, definitions.Table{
		"durable": true, "auto_delete": false, "arguments": definitions.Table{"x-queue-type": survey.Classic, masterLocator: "min-masters"},
	}), has(masterLocator), nil},
}

const masterLocator = "x-queue-master-locator"

// Which objects a probe bears on.

func isQuorum(o survey.Live) bool    { return o.Is(survey.Quorum) }
func isTransient(o survey.Live) bool { return o.Kind == definitions.Queue && !o.Flag("durable") }
func isMirroring(o survey.Live) bool {
	return o.Mirrored() || o.IsPolicy() && o.Settings().Has("ha-mode")
}

func isVersionOne(o survey.Live) bool {
	version, _ := o.Settings().Number("x-queue-version")
	return version == 1
}

func hasManyHashes(o survey.Live) bool { return strings.Count(o.Text("routing_key"), "#") > 2 }

func has(argument string) func(survey.Live) bool {
	return func(o survey.Live) bool { return o.Kind == definitions.Queue && o.Settings().Has(argument) }
}

func hasOn(queueType, argument string) func(survey.Live) bool {
	return func(o survey.Live) bool { return o.Is(queueType) && o.Settings().Has(argument) }
}

func limit(matches func(limit int64, set bool) bool) func(survey.Live) bool {
	return func(o survey.Live) bool { return isQuorum(o) && matches(o.Limit("delivery-limit")) }
}

func unset(_ int64, set bool) bool    { return !set }
func negative(n int64, set bool) bool { return set && n < 0 }
func finite(n int64, set bool) bool   { return set && n >= 0 && n < math.MaxInt32 }
func huge(n int64, set bool) bool     { return set && n >= math.MaxInt32 }

// What a difference means.

func always(severity report.Severity, summary, fix string) func(string, survey.Live) report.Finding {
	return func(string, survey.Live) report.Finding {
		return report.Finding{Severity: severity, Summary: summary, Fix: fix}
	}
}

func ifRefused(summary, fix string) func(string, survey.Live) report.Finding {
	return func(after string, _ survey.Live) report.Finding {
		if after != refused {
			return report.Finding{Severity: report.Note, Summary: "The target accepts something that was refused", Fix: "Nothing to do."}
		}
		return report.Finding{Severity: report.Warning, Summary: summary, Fix: fix}
	}
}

func limitChanged(after string, queue survey.Live) report.Finding {
	switch {
	case after == endless:
		return report.Finding{
			Severity: report.Warning,
			Summary:  "A message that consumers keep handing back is now delivered for ever",
			Fix:      "Set a positive delivery limit and a dead-letter exchange, unless endless is what you meant.",
		}
	case queue.Sets("dead-letter-exchange"):
		return report.Finding{
			Severity: report.Note,
			Summary:  "The queue now dead-letters a message that consumers keep handing back",
			Fix:      "Watch its dead-letter queue, or set delivery-limit by policy to the number that you want.",
		}
	}
	return report.Finding{
		Severity: report.Warning,
		Summary:  "A quorum queue with no dead-letter exchange now drops a message that consumers keep handing back",
		Fix:      "Give it a dead-letter exchange by policy, or a delivery-limit of 2147483647 to keep such messages for ever.",
	}
}

func nackChanged(after string, queue survey.Live) report.Finding {
	if after != endless {
		return limitChanged(after, queue)
	}
	return report.Finding{
		Severity: report.Warning,
		Summary:  "A nack no longer counts towards the queue's delivery limit, so a failing message can loop for ever",
		Fix:      "Have consumers use basic.reject, or count attempts in a header of their own.",
	}
}
