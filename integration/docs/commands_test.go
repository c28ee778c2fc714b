package docs

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"example.com/warren/integration/internal/markdown"
)

const warren = "integration/cmd/warren"

var (
	// A token is a comment, a separator, or a word with its quotes.
	token      = regexp.MustCompile(`#.*|[|;&()\n]|(?:'[^']*'|"[^"]*"|[^\s|;&()'"])+`)
	assignment = regexp.MustCompile(`^([A-Z][A-Z0-9_]*)=`)
	subcommand = regexp.MustCompile(`^[a-z][a-z-]*$`)
	longFlag   = regexp.MustCompile(`^\[?(--[a-z][a-z-]*)`)
)

func TestCommandsExist(t *testing.T) {
	c := newChecker(t)
	for name, page := range pages(t) {
		for _, script := range scripts(page) {
			for _, problem := range c.check(path.Dir(name), script) {
				t.Errorf("%s: %s", name, problem)
			}
		}
	}
}

func TestCommandsThatDoNotExistAreNoticed(t *testing.T) {
	c := newChecker(t)
	for _, script := range []string{
		"make nothing", "make new PATERN=rpc", "go run ./simple-send/bare", "go test ./nowhere/...",
		"echo 'a | b' | GROUP=g bin/simple-send -", "RETRIES=3 go run ./simple-receive",
		"bin/warren undo", "warren check --release 4.2", "scheduler add \\\n --whenever 1s",
	} {
		if problems := c.check(".", script); len(problems) != 1 {
			t.Errorf("%s: got %q, want one problem", script, problems)
		}
	}
}

// scripts returns all that a page shows which may be a command.
func scripts(page markdown.Page) []string {
	all := slices.Clone(page.Spans)
	for _, block := range page.Blocks {
		switch block.Language {
		case "sh", "bash":
			all = append(all, block.Text)
		case "console":
			for line := range strings.Lines(strings.ReplaceAll(block.Text, "\\\n", " ")) {
				if command, ok := strings.CutPrefix(line, "$ "); ok {
					all = append(all, command)
				}
			}
		}
	}
	return all
}

type checker struct {
	t        *testing.T
	programs map[string]string // folders, by the name of the executable
	code     map[string]string // all but the pages and these tests
}

func newChecker(t *testing.T) checker {
	c := checker{t: t, programs: map[string]string{"warren": warren}}
	c.code = files(t, func(name string) bool { return !isPage(name) && path.Dir(name) != "integration/docs" })
	for _, folder := range services(t) {
		c.programs[path.Base(folder)] = folder
	}
	return c
}

// check returns what is wrong with a script on a page in dir. It passes over other people's tools.
func (c checker) check(dir, script string) (problems []string) {
	var settings, words []string
	for _, word := range token.FindAllString(strings.ReplaceAll(script, "\\\n", " ")+"\n", -1) {
		switch setting := assignment.FindStringSubmatch(word); {
		case strings.ContainsAny(word[:1], "#|;&()\n"):
			if len(words) > 0 {
				for _, unknown := range c.unknown(dir, settings, words[0], words[1:]) {
					problems = append(problems, fmt.Sprintf("`%s`: there is no %s", strings.Join(words, " "), unknown))
				}
			}
			settings, words = nil, nil
		case setting != nil && (len(words) == 0 || words[0] == "make"):
			settings = append(settings, setting[1])
		default:
			words = append(words, word)
		}
	}
	return problems
}

// unknown returns the parts of one command that do not exist.
func (c checker) unknown(dir string, settings []string, tool string, args []string) []string {
	if tool == "go" && len(args) > 1 && args[0] == "run" && c.programs[path.Base(args[1])] != "" {
		// ./cmd/NAME is where `make new` puts a program.
		if name := path.Base(args[1]); args[1] == "./cmd/"+name || args[1] == "./"+c.programs[name] {
			tool, args = name, args[2:]
		}
	}
	switch folder := c.programs[path.Base(tool)]; {
	case tool == "make":
		return append(c.unread(settings), c.unknownTargets(args)...)
	case tool == "go" && len(args) > 0 && slices.Contains([]string{"run", "test", "build", "doc"}, args[0]):
		return unknownPackage(dir, args)
	case folder == warren:
		return append(c.unread(settings), c.unknownArguments(folder, args)...)
	case folder != "":
		unlisted := slices.DeleteFunc(settings, func(name string) bool { return hasWord(help(c.t, folder), name) })
		return append(unlisted, c.unknownArguments(folder, args)...)
	}
	return nil
}

// unread returns the settings that neither the code nor the go command reads.
func (c checker) unread(settings []string) []string {
	return slices.DeleteFunc(settings, func(name string) bool { return strings.HasPrefix(name, "GO") || anyHas(c.code, name) })
}

func (c checker) unknownTargets(args []string) []string {
	if len(args) > 0 && subcommand.MatchString(args[0]) && !strings.Contains(c.code["Makefile"], "\n"+args[0]+":") {
		return []string{"target " + args[0]}
	}
	return nil
}

// unknownPackage looks for the go command's package from the checkout's root and from the page's folder.
func unknownPackage(dir string, args []string) []string {
	for i, arg := range args {
		if args[max(i-1, 0)] == "-C" {
			dir = arg
		} else if folder := strings.TrimSuffix(arg, "..."); strings.HasPrefix(arg, "./") {
			if exists(folder) || exists(path.Join(dir, folder)) {
				break
			}
			return []string{"package " + arg}
		}
	}
	return nil
}

// unknownArguments holds a program's command and long flags against its --help.
func (c checker) unknownArguments(folder string, args []string) (unknown []string) {
	usage := "--help --version " + help(c.t, folder)
	if end := slices.Index(args, "--"); end >= 0 {
		args = args[:end]
	}
	for i := 0; i < min(len(args), 2) && subcommand.MatchString(args[i]); i++ {
		if hasWord(usage, args[i]) {
			usage += help(c.t, folder, args[:i+1]...)
		} else if i == 0 {
			return []string{"command " + args[0]}
		}
	}
	for _, arg := range args {
		if flag := longFlag.FindStringSubmatch(arg); flag != nil && !hasWord(usage, flag[1]) {
			unknown = append(unknown, "flag "+flag[1])
		}
	}
	return unknown
}

func hasWord(text, word string) bool {
	return regexp.MustCompile(`(^|[^\w-])` + regexp.QuoteMeta(word) + `($|[^\w-])`).MatchString(text)
}
