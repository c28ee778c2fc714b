// Package pairs_test runs the built programs of every pattern against a real broker.
package pairs_test

import (
	"testing"

	"example.com/warren/integration/brokertest"
	"example.com/warren/integration/internal/scenario"
	"example.com/warren/integration/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m, brokertest.Options{}) }

func TestScenarios(t *testing.T) {
	t.Parallel()
	for _, s := range scenario.All() {
		t.Run(s.Name, func(t *testing.T) {
			t.Parallel()
			vhost := testenv.NewVhost(t)
			testenv.Must(t, s.Run(t.Context(), scenario.Target{URL: vhost.URL, Programs: testenv.Programs(), Cut: vhost.CloseConnections}))
		})
	}
}
