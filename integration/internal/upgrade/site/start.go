package site

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"example.com/warren/integration/brokertest"
	"example.com/warren/integration/internal/upgrade/brokerconf"
)

// Setup describes the broker to start. Its settings and plugins must have been sanitised.
type Setup struct {
	Version string
	Nodes   int
	Conf    brokerconf.Conf // the user's settings
	Quiet   brokerconf.Conf // what keeps the plugins from listening
	Plugins brokerconf.Plugins
	Flags   []string // the feature flags to enable; by default, all stable ones
}

func (s Setup) config() string { return s.Conf.String() + s.Quiet.String() }

// Rejection is a setting with which a version does not boot.
type Rejection struct {
	brokerconf.Setting
	Version, Reason string
}

// Start starts a broker. A setting that keeps it from booting is left out and returned,
// so that one such setting hides neither another nor anything else.
func Start(ctx context.Context, setup Setup) (*Site, []Rejection, error) {
	var rejections []Rejection
	for {
		site, err := boot(ctx, setup)
		failure, refused := errors.AsType[*brokertest.BootError](err)
		if !refused || len(setup.Conf) == 0 {
			return site, rejections, err
		}
		rejection, found := named(setup, failure)
		if !found {
			if rejection, err = search(ctx, setup, failure); err != nil {
				return nil, nil, err
			}
		}
		rejections = append(rejections, rejection)
		setup.Conf = setup.Conf.Without(brokerconf.Conf{rejection.Setting})
	}
}

func boot(ctx context.Context, setup Setup) (*Site, error) {
	broker, err := brokertest.Start(ctx, brokertest.Options{
		Version: setup.Version, Nodes: setup.Nodes, Config: setup.config(), Plugins: setup.Plugins, FeatureFlags: setup.Flags,
	})
	if err != nil {
		return nil, fmt.Errorf("starting RabbitMQ %s: %w", setup.Version, err)
	}
	return &Site{broker, setup}, nil
}

var errorLine = regexp.MustCompile(`\[error\](?: <[\d.]+>)? +(.+)`)

// FirstError returns the first error that a node logged in a failed boot, or else all of err.
func FirstError(err error) string {
	if match := errorLine.FindStringSubmatch(err.Error()); match != nil {
		return strings.TrimSpace(match[1])
	}
	return err.Error()
}

// named returns the first setting that the boot's errors name. Later lines may only be suggestions.
func named(setup Setup, failure *brokertest.BootError) (Rejection, bool) {
	for _, match := range errorLine.FindAllStringSubmatch(failure.Log, -1) {
		for word := range strings.FieldsSeq(match[1]) {
			word = strings.Trim(word, `,.:"'`)
			if i := slices.IndexFunc(setup.Conf, func(s brokerconf.Setting) bool { return s.Key == word }); i >= 0 {
				return Rejection{setup.Conf[i], setup.Version, strings.TrimSpace(match[1])}, true
			}
		}
	}
	return Rejection{}, false
}

// search finds the first setting that stops the boot, by booting with more or fewer of them.
func search(ctx context.Context, setup Setup, failure *brokertest.BootError) (Rejection, error) {
	conf := setup.Conf
	setup.Nodes = 1
	boots, fails := -1, len(conf)+1 // how many of the settings, from the top
	for fails-boots > 1 {
		middle := (boots + fails) / 2
		setup.Conf = conf[:middle]
		site, err := boot(ctx, setup)
		if again, refused := errors.AsType[*brokertest.BootError](err); refused && middle > 0 {
			fails, failure = middle, again
			continue
		}
		if err != nil {
			return Rejection{}, err
		}
		if err := site.Close(); err != nil {
			return Rejection{}, err
		}
		boots = middle
	}
	if fails > len(conf) {
		return Rejection{}, fmt.Errorf("starting RabbitMQ %s, which booted with the same settings at another try: %w", setup.Version, failure)
	}
	return Rejection{conf[fails-1], setup.Version, strings.Join(strings.Fields(failure.Error()), " ")}, nil
}
