package upgrade

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/warren/integration/internal/upgrade/brokerconf"
	"example.com/warren/integration/internal/upgrade/definitions"
	"example.com/warren/integration/internal/upgrade/hops"
	"example.com/warren/integration/internal/upgrade/report"
	"example.com/warren/integration/internal/upgrade/site"
	"example.com/warren/integration/internal/upgrade/survey"
)

var (
	stopsTheBoot = report.Finding{
		Severity: report.Blocker,
		Summary:  "The target does not boot with this setting",
		Fix:      "Take it out of rabbitmq.conf before restarting the first node; the rehearsal went on without it.",
	}
	flagDisabled = report.Finding{
		Severity: report.Warning,
		Summary:  "A stable feature flag is disabled, and must be enabled before the first node is upgraded",
		Fix:      "Run " + site.EnableFlags.String() + " first, as the rehearsal did.",
	}
	flagUnknown = report.Finding{
		Severity: report.Warning,
		Summary:  "Not rehearsed: the old version does not know this feature flag",
		Fix:      "Check that --from is the version that the listing came from, and that --plugins names the flag's plugin.",
	}
	pluginGone = report.Finding{
		Severity: report.Blocker,
		Summary:  "A plugin that ran on the old version does not run on the target",
		Fix:      "Install a release of it for the target, or stop using it before upgrading.",
	}
	pluginAbsent = report.Finding{
		Severity: report.Warning,
		Summary:  "Not rehearsed: the plugin is not installed in the rehearsal's broker",
		Fix:      "Name an image that has it in RABBITMQ_IMAGE.",
	}
	policyNeedsPlugin = report.Finding{
		Severity: report.Warning,
		Summary:  "Not rehearsed: the policy has a key that may belong to a plugin that was not enabled",
		Fix:      "Try it on a staging cluster of the target version. The corrected definitions keep it unchanged.",
	}
	delayedPluginGone = report.Finding{
		Severity: report.Blocker,
		Summary:  "The delayed-message plugin cannot run on the target",
		Fix:      "Move to Warren's scheduler, which takes the same x-delay header, and let the delayed messages fall due before upgrading.",
	}
)

// delayedMessages is the one finding that rests on release notes, since the plugin is not there to be tried.
func (p *Plan) delayedMessages() (findings []report.Finding) {
	const plugin = "rabbitmq_delayed_message_exchange"
	const evidence = "not observed, as the plugin is not installed: it is archived and needs Mnesia, which 4.3 removed"
	if hops.Before(p.request.To, "4.3") {
		return nil
	}
	if slices.Contains(p.plugins, plugin) {
		findings = append(findings, delayedPluginGone.About("plugin "+plugin, evidence))
	}
	for _, exchange := range p.original.Of(definitions.Exchange) {
		if exchange.Text("type") == definitions.DelayedExchange {
			findings = append(findings, delayedPluginGone.About(exchange.ID().String(), evidence))
		}
	}
	return findings
}

// setAsidePluginPolicies takes out the policies whose keys the old version may not know only for want of a plugin.
func (r *rehearsal) setAsidePluginPolicies() {
	if !r.plugins.AnyWithheld() {
		return
	}
	r.set = r.set.Holding(slices.DeleteFunc(slices.Clone(r.set.Objects), func(o definitions.Object) bool {
		reason := r.surveys.Before.NotImported[o.ID()]
		unknownKey := o.IsPolicy() && strings.Contains(reason, "not recognised policy settings")
		if unknownKey {
			r.report.Add(policyNeedsPlugin.About(o.ID().String(), r.surveys.Before.Version+": "+reason))
		}
		return unknownKey
	}))
}

// noteRejections blames each rejected setting on the first version that rejected it, and returns the settings.
func (r *rehearsal) noteRejections(kind report.Finding, rejections []site.Rejection) (settings brokerconf.Conf) {
	for _, rejection := range rejections {
		settings = append(settings, rejection.Setting)
		evidence := fmt.Sprintf("line %d, set to %s; %s answers: %s", rejection.Line, rejection.Value, rejection.Version, rejection.Reason)
		r.report.Add(kind.About(rejection.Subject(), evidence))
	}
	return settings
}

// startOld starts the cluster as the user has it.
func (r *rehearsal) startOld(ctx context.Context) (err error) {
	var flags []string
	if r.flags != nil {
		r.say("asking RabbitMQ %s which feature flags it knows", r.request.From)
		if flags, err = r.knownFlags(ctx); err != nil {
			return err
		}
	}
	r.say("starting RabbitMQ %s, %s", r.request.From, report.Count(r.request.Nodes, "node"))
	r.cluster, err = r.bootOld(ctx, r.request.Nodes, flags)
	return err
}

func (r *rehearsal) bootOld(ctx context.Context, nodes int, flags []string) (*site.Site, error) {
	setup := r.setup
	setup.Version, setup.Nodes, setup.Flags = r.request.From, nodes, flags
	old, rejections, err := site.Start(ctx, setup)
	if err != nil {
		return nil, err
	}
	r.report.Path[0] = old.Version()
	r.setup.Conf = r.setup.Conf.Without(r.noteRejections(survey.AlreadyBroken, rejections))
	return old, nil
}

// knownFlags returns the flags to enable. A node does not boot if it is given one that it does not
// know, such as a withheld plugin's, so a throwaway node is asked first. An unlisted flag keeps its default.
func (r *rehearsal) knownFlags(ctx context.Context) (enable []string, err error) {
	scout, err := r.bootOld(ctx, 1, nil)
	if err != nil {
		return nil, err
	}
	known, err := scout.Flags(ctx)
	unknown := maps.Clone(r.flags)
	for _, flag := range known {
		if enabled, listed := r.flags[flag.Name]; enabled || !listed && flag.State == "enabled" || flag.Stability == "required" {
			enable = append(enable, flag.Name)
		}
		delete(unknown, flag.Name)
	}
	for name := range unknown {
		r.report.Add(flagUnknown.About("feature flag "+name, scout.Version()+" does not list it"))
	}
	return enable, errors.Join(err, scout.Close())
}

// withTarget runs use on an empty node of the target version, as a blue-green move would start with.
func (r *rehearsal) withTarget(ctx context.Context, use func(*site.Site) error) (err error) {
	setup := r.setup
	setup.Version, setup.Nodes, setup.Conf = r.request.To, 1, r.setup.Conf.Without(r.refusedSettings)
	target, rejections, err := site.Start(ctx, setup)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, target.Close()) }()
	r.report.Path[len(r.path)-1] = target.Version()
	r.refusedSettings = append(r.refusedSettings, r.noteRejections(stopsTheBoot, rejections)...)
	if _, err := hops.Plan(r.cluster.Version(), target.Version()); err != nil {
		return err // a series turned out to be the other release, or an older one
	}
	return use(target)
}

// compareFlags reports the flags that the old cluster must enable.
func (r *rehearsal) compareFlags(ctx context.Context, target *site.Site) error {
	before, errBefore := r.cluster.Flags(ctx)
	after, errAfter := target.Flags(ctx)
	for _, flag := range before {
		if flag.State == "enabled" || flag.Stability == "experimental" {
			continue
		}
		evidence := "disabled on " + r.cluster.Version()
		if slices.ContainsFunc(after, func(f site.Flag) bool { return f.Name == flag.Name && f.Stability == "required" }) {
			evidence += ", and " + target.Version() + " lists it as required"
		}
		r.report.Add(flagDisabled.About("feature flag "+flag.Name, evidence))
	}
	return errors.Join(errBefore, errAfter)
}

// comparePlugins reports the plugins that were enabled and do not run.
func (r *rehearsal) comparePlugins(ctx context.Context, target *site.Site) error {
	if len(r.setup.Plugins) == 0 {
		return nil
	}
	before, errBefore := r.cluster.Plugins(ctx)
	after, errAfter := target.Plugins(ctx)
	if err := errors.Join(errBefore, errAfter); err != nil {
		return fmt.Errorf("listing the plugins: %w", err)
	}
	for _, name := range r.setup.Plugins {
		if !slices.Contains(before, name) {
			r.report.Add(pluginAbsent.About("plugin "+name, "enabled on "+r.cluster.Version()+", and not running"))
		} else if !slices.Contains(after, name) {
			r.report.Add(pluginGone.About("plugin "+name, "enabled on "+target.Version()+", and not running"))
		}
	}
	return nil
}
