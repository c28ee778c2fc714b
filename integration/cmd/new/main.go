// New is what `make new` runs, in the root of the checkout: it writes a project that starts from one
// of Warren's patterns.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"example.com/warren/integration/internal/scaffold"
)

func main() {
	args := os.Args[1:]
	if len(args) != 3 || slices.Contains(args, "") {
		fmt.Fprintf(os.Stderr, "usage: make new PATTERN=%s DIR=../shop MODULE=example.com/shop\n", strings.Join(scaffold.Patterns(), "|"))
		os.Exit(2)
	}
	if err := run(scaffold.Project{Pattern: args[0], Dir: args[1], Module: args[2]}); err != nil {
		fmt.Fprintln(os.Stderr, "make new:", err)
		os.Exit(1)
	}
}

func run(project scaffold.Project) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// Not every shell expands the ~ in DIR=~/shop.
	if rest, ok := strings.CutPrefix(project.Dir, "~/"); ok {
		home, err := os.UserHomeDir()
		if err != nil {
			return err
		}
		project.Dir = home + "/" + rest
	}
	if err := project.Write(ctx, "."); err != nil {
		return err
	}
	fmt.Printf("Wrote %s to %s. Its README.md says how to run it, and how to add a message type.\n", project.Module, project.Dir)
	return nil
}
