// Warren runs the four patterns against a real RabbitMQ: to show them, to check a broker, and to rehearse an upgrade.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"example.com/warren/integration/internal/upgrade/report"
)

// commands has one field, and one file, for each command. A command has a method Run(context.Context) error.
type commands struct {
	Demo    demoCommand    `cmd:"" help:"Show all four patterns on a throwaway broker, kill it under load, and count what was lost."`
	Broker  brokerCommand  `cmd:"" help:"Run a throwaway broker with the management UI, until Ctrl-C."`
	Check   checkCommand   `cmd:"" help:"Run every pair's scenarios on RabbitMQ versions, or on a broker of yours."`
	Upgrade upgradeCommand `cmd:"" help:"Rehearse a broker upgrade on your own definitions, and give a verdict with evidence."`
	Parked  parkedCommand  `cmd:"" help:"List or replay parked messages."`
	Version versionCommand `cmd:"" help:"Print Warren's version (also --version)."`
}

func main() {
	parser := kong.Must(&commands{}, kong.Name("warren"),
		kong.Description("Runs Warren's four messaging patterns against a real RabbitMQ."),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}))
	command, err := parser.Parse(arguments(os.Args[1:]))
	if err != nil {
		// The error quotes the argument, which may be a URL in the wrong place.
		fmt.Fprintf(os.Stderr, "warren: %s (see warren --help)\n", report.Redactor(nil)(err.Error()))
		os.Exit(exitUsage)
	}

	// The first signal lets the command remove what it started; a second one ends it at once. Asking for SIGPIPE
	// makes `warren demo | head` clean up too.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, stop)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	command.BindTo(ctx, (*context.Context)(nil))
	if err := command.Run(); err != nil {
		fmt.Fprintf(os.Stderr, "warren: %v\n", err)
		os.Exit(statusOf(err))
	}
}

// arguments makes a bare `warren` show the help, and `warren --version` a command: after a command's name, that flag
// means RabbitMQ's version.
func arguments(args []string) []string {
	switch {
	case len(args) == 0:
		return []string{"--help"}
	case args[0] == "--version":
		return append([]string{"version"}, args[1:]...)
	}
	return args
}
