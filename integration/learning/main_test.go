// Package learning tests what a newcomer meets: the plain programs, the projects that `make new`
// writes, and Warren's modules inside another.
package learning

import (
	"testing"

	"example.com/warren/integration/brokertest"
	"example.com/warren/integration/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m, brokertest.Options{}) }
