// Scheduler delivers messages later: at a time, after a delay, or again and again. Any number of
// replicas share one store. The same program sends it commands.
package main

import (
	"cmp"
	"context"
	"os"
	"time"

	"github.com/alecthomas/kong"

	"example.com/warren/shared/jsonl"
	"example.com/warren/shared/rabbit"
	"example.com/warren/shared/schedule"
	"example.com/warren/shared/service"
)

var help = service.Help{
	Args: "[COMMAND]",
	About: `Delivers messages later. With no command it serves; start as many as you like on one store.

  add --in 30s|--at TIME|--cron SPEC [--tz ZONE] [--id ID] [--exchange X] --to KEY --type T --body JSON
  add FILE|-     schedules each line, such as
                   {"id":"optional","in":"30s","to":"orders","type":"order.placed","body":{"item":"tea","quantity":2}}
  cancel ID...   add and cancel print {"id","status"} for each, and exit 1 unless all are scheduled, or cancelled
  list           prints the pending schedules, soonest first
  take-over      makes the store at STORE_URL the owner, in place of another`,
}

type config struct {
	rabbit.Config
	jsonl.Sending
	Name        schedule.Name   `envconfig:"SCHEDULER_NAME" default:"scheduler" max:"150" desc:"names the scheduler's exchange, queues and marker"`
	StoreURL    string          `envconfig:"STORE_URL" desc:"a SQLite file, or postgres://user:password@host/database; by default SCHEDULER_NAME.db, so scheduler.db"`
	Prefetch    int             `envconfig:"PREFETCH" default:"2048" min:"1" max:"65535" desc:"commands held in memory before they are committed"`
	MaxBody     int             `envconfig:"MAX_BODY_BYTES" default:"1048576" min:"1" max:"134217728" desc:"a command with a larger body is invalid"`
	ClaimTTL    time.Duration   `envconfig:"CLAIM_TTL" default:"10s" min:"1s" max:"1h" desc:"how long the messages that a dead replica was firing wait for another"`
	RetryDelays []time.Duration `envconfig:"RETRY_DELAYS" default:"1s,10s,1m" min:"1ms" max:"87600h" desc:"the wait before each further try at a destination that refuses; then the message is parked"`
}

func (c config) storeURL() string { return cmp.Or(c.StoreURL, string(c.Name)+".db") }

// route is the way to the scheduler. Clients declare the queue too, so that a command sent while no
// scheduler runs waits there.
func (c config) route() rabbit.Route {
	exchange := rabbit.Exchange{Name: string(c.Name), Kind: rabbit.Fanout}
	commands := rabbit.Queue{Name: c.Name.Queue(), Args: schedule.QueueArgs()}.BoundTo(exchange)
	return rabbit.Route{Exchange: exchange, Queues: []rabbit.Queue{commands}}
}

type commandLine struct {
	Serve    serveCommand    `cmd:"" default:"1" help:"Take commands and fire what is due."`
	Add      addCommand      `cmd:"" help:"Schedule one message, or each line of a file."`
	Cancel   cancelCommand   `cmd:"" help:"Cancel schedules."`
	List     listCommand     `cmd:"" help:"Print the pending schedules, soonest first."`
	TakeOver takeOverCommand `cmd:"" help:"Make the store at STORE_URL the owner, in place of another."`
}

// environment is what every command gets.
type environment struct {
	config
	app    *service.App
	client *rabbit.Client
	out    *jsonl.Output
}

func main() { service.Main(help, run) }

func run(ctx context.Context, app *service.App, cfg config) error {
	command, err := kong.Must(new(commandLine), kong.Name("scheduler"), kong.BindFor(ctx), kong.WithHyphenPrefixedParameters(true)).Parse(app.Args)
	if err != nil {
		return service.Usagef("%w; see --help", err)
	}
	client := rabbit.New(cfg.Config)
	defer client.Close()
	return command.Run(&environment{cfg, app, client, jsonl.NewOutput(os.Stdout)})
}
