package scaffold

import "slices"

// pattern is a starting point. Its programs are named by their folders in the checkout.
type pattern struct {
	Name     string
	Services []string // these run until stopped; the first has the most dependencies, and the last the handlers
	Client   string   // this sends and exits
}

var patterns = []pattern{
	{"work-queue", []string{"simple-receive"}, "simple-send"},
	{"pubsub", []string{"pubsub-subscriber"}, "pubsub-publisher"},
	{"rpc", []string{"rpc-server"}, "rpc-client"},
	{"scheduler", []string{"scheduler", "simple-receive"}, "scheduler/remind"},
}

// Patterns returns the names that Project.Pattern may have.
func Patterns() []string {
	var names []string
	for _, p := range patterns {
		names = append(names, p.Name)
	}
	return names
}

// Programs returns the services and then the client.
func (p pattern) Programs() []string { return append(slices.Clone(p.Services), p.Client) }

// Worker returns the service that holds the handlers.
func (p pattern) Worker() string { return p.Services[len(p.Services)-1] }
