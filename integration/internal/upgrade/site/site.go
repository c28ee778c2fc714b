// Package site is a broker that a rehearsal has started: it boots with the user's
// settings, answers questions, and is upgraded by the official procedure.
package site

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/warren/integration/brokertest"
	"example.com/warren/integration/internal/upgrade/definitions"
)

// Site is a running node or cluster. It is always used as the harness's administrator,
// since the user's definitions may redefine guest.
type Site struct {
	broker *brokertest.Broker
	setup  Setup
}

// Close stops every node and removes its data.
func (s *Site) Close() error { return s.broker.Close() }

// Version is the version that the first node announced.
func (s *Site) Version() string { return s.broker.Version() }

// URLs returns an AMQP URL of the vhost for each node.
func (s *Site) URLs(vhost string) []string {
	var urls []string
	for _, node := range s.broker.Nodes() {
		urls = append(urls, s.broker.Admin().URL(node.Addr(), vhost))
	}
	return urls
}

// Get reads from the management API.
func (s *Site) Get(ctx context.Context, path string, into any) error {
	return s.broker.API(ctx, http.MethodGet, path, nil, into)
}

// Import posts a definitions file to the management API.
func (s *Site) Import(ctx context.Context, file json.RawMessage) error {
	return s.broker.API(ctx, http.MethodPost, "/api/definitions", file, nil)
}

// DeletePolicy removes a policy or an operator policy.
func (s *Site) DeletePolicy(ctx context.Context, policy definitions.Object) error {
	kind := "policies"
	if policy.Kind != definitions.Policy {
		kind = "operator-policies"
	}
	return s.broker.API(ctx, http.MethodDelete, brokertest.APIPath(kind, policy.VHost(), policy.Name()), nil, nil)
}

// Admit lets the administrator into one of the user's vhosts.
func (s *Site) Admit(ctx context.Context, vhost string) error {
	return s.broker.Grant(ctx, s.broker.Admin(), vhost, brokertest.FullAccess)
}

// AddVHost creates a vhost for the rehearsal's own use, which none of the user's policies reach.
func (s *Site) AddVHost(ctx context.Context, vhost string) error {
	if err := s.broker.API(ctx, http.MethodPut, brokertest.APIPath("vhosts", vhost), struct{}{}, nil); err != nil {
		return err
	}
	return s.Admit(ctx, vhost)
}

// DeleteVHost removes a vhost and all that is in it.
func (s *Site) DeleteVHost(ctx context.Context, vhost string) error {
	return s.broker.DeleteVhost(ctx, vhost)
}

// Eval evaluates Erlang on the first node, and decodes the result as JSON. No text of the user's may be part of it.
func (s *Site) Eval(ctx context.Context, expression string, into any) error {
	// Base64 keeps names intact whatever encoding the tool takes its output to have.
	program := `io:format("~s~n", [base64:encode(iolist_to_binary(rabbit_json:encode(begin ` + expression + ` end)))]).`
	output, err := s.broker.Node(0).Run(ctx, "rabbitmqctl", "eval", program)
	if err != nil {
		return err
	}
	encoded, _, _ := strings.Cut(strings.TrimSpace(output), "\n")
	decoder := json.NewDecoder(base64.NewDecoder(base64.StdEncoding, strings.NewReader(encoded)))
	decoder.UseNumber() // as a definitions.Table holds them
	if err := decoder.Decode(into); err != nil {
		return fmt.Errorf("reading the answer of rabbitmqctl eval: %w", err)
	}
	return nil
}

// Flag is one of the broker's feature flags.
type Flag struct {
	Name      string
	State     string // enabled or disabled
	Stability string // required, stable or experimental
}

// Flags lists the feature flags.
func (s *Site) Flags(ctx context.Context) (flags []Flag, err error) {
	err = s.Get(ctx, "/api/feature-flags", &flags)
	return flags, err
}

// Plugins lists the plugins that are running.
func (s *Site) Plugins(ctx context.Context) (names []string, err error) {
	err = s.Eval(ctx, "rabbit_plugins:active()", &names)
	return names, err
}

// Refused tells the broker's turning a request down, which is a result, from a failure to ask.
// The reason is in the broker's words, on one line.
func Refused(err error) (reason string, refused bool) {
	if api, ok := errors.AsType[*brokertest.APIError](err); ok && (api.Status == http.StatusBadRequest || api.Status == http.StatusInternalServerError) {
		reason = fmt.Sprintf("HTTP %d %s", api.Status, api.Reason)
	} else if closed, ok := errors.AsType[*amqp.Error](err); ok && closed.Server && closed.Code != amqp.ConnectionForced {
		reason = fmt.Sprintf("%d %s", closed.Code, closed.Reason)
	}
	return strings.Join(strings.Fields(reason), " "), reason != ""
}
