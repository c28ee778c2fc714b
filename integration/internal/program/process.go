package program

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"

	"example.com/warren/integration/internal/wait"
)

// Settings are environment variables.
type Settings map[string]string

// With returns a copy of s in which those of more take precedence.
func (s Settings) With(more Settings) Settings {
	merged := Settings{}
	maps.Copy(merged, s)
	maps.Copy(merged, more)
	return merged
}

// environ passes on only what any process needs. Warren's settings have plain names such as QUEUE, and the caller's
// may point at production, so listing what to leave out would not be safe.
func (s Settings) environ() []string {
	env := []string{"GORACE=halt_on_error=1 atexit_sleep_ms=0"}
	for _, name := range []string{"PATH", "HOME", "TMPDIR", "GOCOVERDIR"} {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	for name, value := range s {
		env = append(env, name+"="+value)
	}
	return env
}

// Command says how to run a program.
type Command struct {
	Name     string // a name in the catalog, or an absolute path
	Args     []string
	Settings Settings // the only settings that the program sees
	Dir      string   // the working directory; by default the caller's
	// OnLine, if set, gets each line of standard output in turn, and the Process keeps none.
	OnLine func(Line)
}

// keptLogLines bounds the memory that a long-running process's log takes.
const keptLogLines = 2000

// Process is a program that was started. It is safe for concurrent use.
type Process struct {
	name   string
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	exited chan struct{} // closed once the process has ended and all its output is in

	mu      sync.Mutex
	lines   []Line
	log     []string
	readies int
}

// Start starts a program with its standard input open. The process is killed when ctx ends.
func (c *Catalog) Start(ctx context.Context, command Command) (*Process, error) {
	path, err := c.Path(command.Name)
	if err != nil {
		return nil, err
	}
	p := &Process{name: command.Name, cmd: exec.CommandContext(ctx, path, command.Args...), exited: make(chan struct{})}
	onLine := command.OnLine
	if onLine == nil {
		onLine = p.keepLine
	}
	p.cmd.Env, p.cmd.Dir, p.cmd.SysProcAttr = command.Settings.environ(), command.Dir, attributes()
	p.cmd.Stdout = &lineWriter{each: func(text []byte) { onLine(parseLine(text)) }}
	p.cmd.Stderr = &lineWriter{each: p.keepLog}
	if p.stdin, err = p.cmd.StdinPipe(); err == nil {
		err = p.cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("starting %s: %w", command.Name, err)
	}
	go func() {
		_ = p.cmd.Wait() // the outcome is in cmd.ProcessState
		close(p.exited)
	}()
	return p, nil
}

// Run runs a program to its end with the given standard input. An exit status other than 0 is not an error: see Wait.
func (c *Catalog) Run(ctx context.Context, command Command, input string) (*Process, error) {
	p, err := c.Start(ctx, command)
	if err != nil {
		return nil, err
	}
	_ = p.Write(input) // a program may end without reading it all, and its exit status says whether it should have
	p.CloseInput()
	<-p.exited
	if ctx.Err() != nil {
		return nil, p.Explain(fmt.Errorf("did not finish: %w", context.Cause(ctx)))
	}
	return p, nil
}

func (p *Process) keepLine(line Line) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lines = append(p.lines, line)
}

func (p *Process) keepLog(text []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if slices.ContainsFunc(bytes.Fields(text), func(field []byte) bool { return string(field) == "msg=ready" }) {
		p.readies++
	}
	p.log = append(last(p.log, keptLogLines-1), string(text))
}

func last(lines []string, n int) []string { return lines[max(0, len(lines)-n):] }

// Write writes to standard input. It blocks while the program is not reading.
func (p *Process) Write(text string) error {
	if _, err := io.WriteString(p.stdin, text); err != nil {
		return p.Explain(fmt.Errorf("writing to its input: %w", err))
	}
	return nil
}

// Send writes one line for each input.
func (p *Process) Send(inputs ...Input) error { return p.Write(Text(inputs...)) }

// CloseInput ends standard input, which tells a sender to finish.
func (p *Process) CloseInput() { _ = p.stdin.Close() }

// Lines returns the standard output so far.
func (p *Process) Lines() []Line {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clip(p.lines)
}

// Log returns the last 2,000 lines of standard error.
func (p *Process) Log() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return strings.Join(p.log, "\n")
}

// Readies returns how often the program has logged that it is consuming: once at the start and once for each reconnect.
func (p *Process) Readies() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.readies
}

// Explain adds the program's name and the end of its log to err.
func (p *Process) Explain(err error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.log) == 0 {
		return fmt.Errorf("%s: %w", p.name, err)
	}
	return fmt.Errorf("%s: %w; its log ends:\n    %s", p.name, err, strings.Join(last(p.log, 12), "\n    "))
}

// Await waits until done says yes. It fails at once if the process ends first.
func (p *Process) Await(ctx context.Context, what string, done func() bool) error {
	err := wait.For(ctx, what, func() (bool, error) {
		exited := p.Exited() // asked first, so that done sees all the output of a process that has ended
		if ok := done(); ok || !exited {
			return ok, nil
		}
		return false, fmt.Errorf("it ended (%v)", p.cmd.ProcessState)
	})
	if err != nil {
		return p.Explain(err)
	}
	return nil
}

// AwaitReady waits until the program has logged that it is consuming.
func (p *Process) AwaitReady(ctx context.Context) error {
	return p.Await(ctx, "it to be ready", func() bool { return p.Readies() > 0 })
}

// AwaitLog waits until the log contains text.
func (p *Process) AwaitLog(ctx context.Context, text string) error {
	return p.Await(ctx, fmt.Sprintf("%q in its log", text), func() bool { return strings.Contains(p.Log(), text) })
}

// AwaitLines waits for at least n lines of standard output, and returns all that there are.
func (p *Process) AwaitLines(ctx context.Context, n int) ([]Line, error) {
	err := p.Await(ctx, fmt.Sprintf("%d lines of output", n), func() bool { return len(p.Lines()) >= n })
	return p.Lines(), err
}

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(signal os.Signal) error {
	if err := p.cmd.Process.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return p.Explain(fmt.Errorf("sending it %v: %w", signal, err))
	}
	return nil
}

// Kill ends the process as kill -9 does, and returns once it has gone and its output is in.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // fails only if it has gone already
	<-p.exited
}

// Stop sends SIGTERM and waits for a clean exit.
func (p *Process) Stop(ctx context.Context) error {
	if err := p.Signal(syscall.SIGTERM); err != nil {
		return err
	}
	return p.Wait(ctx, 0)
}

// Wait waits for the process to end, and fails unless its exit status is the one wanted.
func (p *Process) Wait(ctx context.Context, status int) error {
	if err := p.Await(ctx, "it to exit", p.Exited); err != nil {
		return err
	}
	if p.ExitStatus() != status {
		return p.Explain(fmt.Errorf("ended with %v, want exit status %d", p.cmd.ProcessState, status))
	}
	return nil
}

// Exited reports whether the process has ended and all its output is in.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// ExitStatus waits for the process to end and returns its exit status, which is -1 if a signal ended it.
func (p *Process) ExitStatus() int {
	<-p.exited
	return p.cmd.ProcessState.ExitCode()
}

// PeakMemory returns the most resident memory, in bytes, that the process has had. It needs Linux, and a process that
// still runs: the figure that the kernel gives after an exit includes the parent's memory at the time of the fork.
func (p *Process) PeakMemory() (int64, error) {
	var kilobytes int64
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	if err == nil {
		_, rest, _ := strings.Cut(string(status), "VmHWM:")
		_, err = fmt.Sscan(rest, &kilobytes)
	}
	if err != nil {
		return 0, fmt.Errorf("reading the peak memory of %s: %w", p.name, err)
	}
	return kilobytes << 10, nil
}
