// Package scaffold writes a project that stands alone. Its code is copied from a checkout's real
// programs, so there is no second version to keep in step.
package scaffold

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Project says what to write.
type Project struct {
	Pattern string // one of Patterns
	Dir     string // missing or empty
	Module  string // the new module's path
}

// Write writes the project from the checkout at root. After an error, Dir holds nothing of it.
func (p Project) Write(ctx context.Context, root string) (err error) {
	i := slices.Index(Patterns(), p.Pattern)
	if i < 0 {
		return fmt.Errorf("PATTERN=%s: use one of %s", p.Pattern, strings.Join(Patterns(), ", "))
	}
	p.Dir = filepath.Clean(p.Dir) // or missing/../full would pass for a new folder
	undo, err := claim(p.Dir)
	if err != nil {
		return fmt.Errorf("DIR=%s: %w", p.Dir, err)
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, undo())
		}
	}()

	if _, err := goTool(ctx, p.Dir, "mod", "init", "--", p.Module); err != nil {
		return fmt.Errorf("MODULE=%s: give a module path, such as example.com/shop: %w", p.Module, err)
	}
	if err := p.copyCode(ctx, root, patterns[i].Programs()); err != nil {
		return err
	}
	if err := p.render(root, patterns[i]); err != nil {
		return err
	}
	return p.leaveWorkspace(ctx)
}

// claim makes sure that dir is an empty folder, and returns how to put it back as it was.
func claim(dir string) (undo func() error, err error) {
	entries, err := os.ReadDir(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return func() error { return os.RemoveAll(dir) }, os.MkdirAll(dir, 0o777)
	case err != nil:
		return nil, err
	case len(entries) > 0:
		return nil, fmt.Errorf("the folder is not empty (it holds %s): name a new or an empty one", entries[0].Name())
	}
	return func() error {
		entries, err := os.ReadDir(dir)
		for _, entry := range entries {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
		return err
	}, nil
}

// leaveWorkspace gives a project that lies under a go.work, as one inside the checkout does, a
// go.work of its own. The go command would otherwise refuse it for not being listed in the other.
func (p Project) leaveWorkspace(ctx context.Context) error {
	dir, err := filepath.Abs(p.Dir)
	if err != nil {
		return err
	}
	for dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
		if _, err := os.Stat(filepath.Join(dir, "go.work")); err == nil {
			version, err := goTool(ctx, p.Dir, "list", "-m", "-f", "{{.GoVersion}}")
			if err != nil {
				return err
			}
			return p.writeFile("go.work", fmt.Appendf(nil, "// This keeps the project out of the workspace of a folder above it.\ngo %s\nuse .\n", version))
		}
	}
	return nil
}

func (p Project) writeFile(name string, content []byte) error {
	path := filepath.Join(p.Dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o666)
}

// goTool runs the go command on the module in dir alone, and returns its output.
func goTool(ctx context.Context, dir string, args ...string) ([]byte, error) {
	var problems strings.Builder
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir, cmd.Stderr = dir, &problems
	cmd.Env = append(cmd.Environ(), "GOWORK=off")
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go %s: %w\n%s", strings.Join(args, " "), err, strings.TrimSpace(problems.String()))
	}
	return out, nil
}
