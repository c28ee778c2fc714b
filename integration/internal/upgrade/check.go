package upgrade

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"example.com/warren/integration/internal/upgrade/definitions"
	"example.com/warren/integration/internal/upgrade/report"
)

// Phase says when the user's check is run.
type Phase string

// The phases. During comes once in each hop, when the first node is back and the others still have the older version.
const (
	Before Phase = "before"
	During Phase = "during"
	After  Phase = "after"
)

// Check is the user's own test of the broker at url.
type Check func(ctx context.Context, phase Phase, url string) error

const (
	longestCheck = 10 * time.Minute
	keptOutput   = 1000 // bytes, from the end
)

// Command returns a Check that runs a program with AMQP_URL and WARREN_PHASE set.
// The caller's own AMQP_* and RABBITMQ_* variables, which may point at production, are kept from it.
func Command(argv []string) (Check, error) {
	if _, err := exec.LookPath(argv[0]); err != nil {
		return nil, fmt.Errorf("the command after --: %w", err)
	}
	inherited := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "AMQP_") || strings.HasPrefix(variable, "RABBITMQ_")
	})
	return func(ctx context.Context, phase Phase, url string) error {
		var output tail
		command := exec.CommandContext(ctx, argv[0], argv[1:]...)
		command.Env = append(slices.Clone(inherited), "AMQP_URL="+url, "WARREN_PHASE="+string(phase))
		command.Stdout, command.Stderr = &output, &output
		command.WaitDelay = 5 * time.Second // for a child that it leaves running with its output open
		if err := command.Run(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
			return fmt.Errorf("%w; its output ended: %s", cmp.Or(context.Cause(ctx), err), output.String())
		}
		return nil
	}, nil
}

// tail keeps the end of what is written to it.
type tail struct {
	kept []byte
	cut  bool
}

func (t *tail) Write(p []byte) (int, error) {
	t.kept = append(t.kept, p...)
	if excess := len(t.kept) - keptOutput; excess > 0 {
		t.kept, t.cut = t.kept[excess:], true
	}
	return len(p), nil
}

// String drops a line that was cut short, in which half a password would not be recognised.
func (t *tail) String() string {
	text := t.kept
	if t.cut {
		_, text, _ = bytes.Cut(text, []byte("\n"))
	}
	return cmp.Or(string(bytes.TrimSpace(text)), "(nothing)")
}

var (
	checkAlreadyFails = report.Finding{
		Severity: report.Warning,
		Summary:  "Your command fails on the old version too, so it says nothing about the upgrade",
		Fix:      "Make it pass against the broker in AMQP_URL, and rehearse again.",
	}
	checkFails = report.Finding{
		Severity: report.Blocker,
		Summary:  "Your command passed on the old version and fails on the way to the new one",
		Fix:      "Run it against warren broker --version with the version that it fails on.",
	}
	checkPasses = report.Finding{Severity: report.Note, Summary: "Your command passed", Fix: "Nothing to do."}
)

func (r *rehearsal) check(ctx context.Context, phase Phase) {
	if r.Check != nil {
		r.judgeCheck(phase, r.runCheck(ctx, phase))
	}
}

func (r *rehearsal) runCheck(ctx context.Context, phase Phase) error {
	r.say("running your command (%s)", phase)
	ctx, cancel := context.WithTimeoutCause(ctx, longestCheck, fmt.Errorf("still running after %s", longestCheck))
	defer cancel()
	return r.Check(ctx, phase, r.cluster.URLs(r.mainVHost())[0])
}

func (r *rehearsal) judgeCheck(phase Phase, failure error) {
	const subject = "your command"
	when := fmt.Sprintf("%s the roll, against %s", phase, r.cluster.Version())
	if phase == Before {
		r.checkPassed = failure == nil
	}
	switch {
	case failure == nil:
		r.report.Add(checkPasses.About(subject, when))
	case r.checkPassed:
		r.report.Add(checkFails.About(subject, when+": "+failure.Error()))
	default:
		r.report.Add(checkAlreadyFails.About(subject, when+": "+failure.Error()))
	}
}

// mainVHost is the user's vhost with the most in it.
func (r *rehearsal) mainVHost() string {
	main, objects := "/", map[string]int{}
	for _, o := range r.set.Objects {
		vhost := o.VHost()
		if o.Kind == definitions.VHost {
			vhost = o.Name()
		}
		if objects[vhost]++; vhost != "" && objects[vhost] > objects[main] {
			main = vhost
		}
	}
	return main
}
