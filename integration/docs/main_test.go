// Package docs holds every Markdown page of the checkout against the code. It needs no broker.
package docs

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"example.com/warren/integration/brokertest"
	"example.com/warren/integration/internal/markdown"
	"example.com/warren/integration/internal/program"
	"example.com/warren/integration/internal/testenv"
)

const checkout = "../.."

func TestMain(m *testing.M) { testenv.Main(m, brokertest.Options{}) }

// readTree returns the checkout's pages, code and scripts, by their paths from its root.
var readTree = sync.OnceValues(func() (map[string]string, error) {
	tree := map[string]string{}
	return tree, fs.WalkDir(os.DirFS(checkout), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (slices.Contains([]string{".git", "bin", "dist"}, name) || exists(name+"/go.work")):
			return fs.SkipDir // one with a go.work is a project of the user's, from `make new`
		case entry.Type().IsRegular() && slices.Contains([]string{".md", ".go", ".tmpl", ""}, path.Ext(name)):
			content, err := os.ReadFile(filepath.Join(checkout, name))
			tree[name] = string(content)
			return err
		}
		return nil
	})
})

// files returns those of the tree whose names pass keep.
func files(t *testing.T, keep func(name string) bool) map[string]string {
	t.Helper()
	tree, err := readTree()
	testenv.Must(t, err)
	kept := map[string]string{}
	for name, content := range tree {
		if keep(name) {
			kept[name] = content
		}
	}
	return kept
}

func isPage(name string) bool { return path.Ext(name) == ".md" }

func pages(t *testing.T) map[string]markdown.Page {
	t.Helper()
	all := map[string]markdown.Page{}
	for name := range files(t, isPage) {
		page, err := markdown.Read(filepath.Join(checkout, name))
		testenv.Must(t, err)
		all[name] = page
	}
	return all
}

func exists(name string) bool {
	_, err := os.Stat(filepath.Join(checkout, name))
	return err == nil
}

// anyHas reports whether text is in one of the files.
func anyHas(files map[string]string, text string) bool {
	for _, content := range files {
		if strings.Contains(content, text) {
			return true
		}
	}
	return false
}

// services returns the folder of every program for users that takes its settings through service.Main.
func services(t *testing.T) []string {
	var folders []string
	for name, content := range files(t, func(name string) bool { return path.Base(name) == "main.go" }) {
		if strings.Contains(content, "service.Main(") && !strings.HasPrefix(name, "integration/") && !strings.Contains(name, "/internal/") {
			folders = append(folders, path.Dir(name))
		}
	}
	slices.Sort(folders)
	return folders
}

var helps sync.Map

// help returns what a program prints for --help after args, or nothing if it refuses them.
func help(t *testing.T, folder string, args ...string) string {
	t.Helper()
	key := folder + " " + strings.Join(args, " ")
	if text, ok := helps.Load(key); ok {
		return text.(string)
	}
	// With no usable URL, a program that overlooked --help could reach no broker.
	command := program.Command{Name: folder, Args: slices.Concat(args, []string{"--help"}), Settings: program.Settings{"AMQP_URL": "none"}, Dir: t.TempDir()}
	p, err := testenv.Programs().Run(testenv.Context(t), command, "")
	testenv.Must(t, err)
	var text strings.Builder
	for _, line := range p.Lines() {
		if p.ExitStatus() == 0 {
			text.WriteString(line.Text + "\n")
		}
	}
	helps.Store(key, text.String())
	return text.String()
}
