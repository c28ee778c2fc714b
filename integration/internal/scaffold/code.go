package scaffold

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"go/format"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// warren begins the import path of every package in the checkout.
const warren = "example.com/warren/"

// goPackage is what `go list -json` says of a package.
type goPackage struct {
	ImportPath, Name, Dir, ForTest      string
	GoFiles, IgnoredGoFiles, EmbedFiles []string
	TestGoFiles, XTestGoFiles           []string
}

// home is the package's folder in the project.
func (g goPackage) home() string {
	if g.Name == "main" {
		return "cmd/" + path.Base(g.ImportPath)
	}
	_, inModule, _ := strings.Cut(strings.TrimPrefix(g.ImportPath, warren), "/")
	return "internal/" + strings.TrimPrefix(inModule, "internal/")
}

// files are those to copy. Only a program brings its tests, which run with no broker.
func (g goPackage) files() []string {
	files := slices.Concat(g.GoFiles, g.IgnoredGoFiles, g.EmbedFiles)
	if g.Name == "main" {
		return slices.Concat(files, g.TestGoFiles, g.XTestGoFiles)
	}
	return slices.DeleteFunc(files, func(name string) bool { return strings.HasSuffix(name, "_test.go") })
}

// copyCode copies the programs and the packages that they need, under the new module's path.
func (p Project) copyCode(ctx context.Context, root string, programs []string) error {
	packages, err := listPackages(ctx, root, programs)
	if err != nil {
		return err
	}
	var renames []string
	for _, g := range packages {
		renames = append(renames, strconv.Quote(g.ImportPath), strconv.Quote(p.Module+"/"+g.home()))
	}
	imports := strings.NewReplacer(renames...)
	for _, g := range packages {
		for _, name := range g.files() {
			content, err := os.ReadFile(filepath.Join(g.Dir, name))
			if err == nil && strings.HasSuffix(name, ".go") {
				content, err = format.Source([]byte(imports.Replace(string(content))))
			}
			if err == nil {
				err = p.writeFile(path.Join(g.home(), name), content)
			}
			if err != nil {
				return fmt.Errorf("copying %s of %s: %w", name, g.ImportPath, err)
			}
		}
	}
	return p.require(ctx, filepath.Join(root, programs[0]))
}

// listPackages returns the checkout's packages that the programs and their tests import.
func listPackages(ctx context.Context, root string, programs []string) ([]goPackage, error) {
	found := map[string]goPackage{}
	for _, program := range programs {
		out, err := goTool(ctx, filepath.Join(root, program), "list", "-deps", "-test", "-buildvcs=false", "-json")
		if err != nil {
			return nil, fmt.Errorf("finding what %s imports: %w", program, err)
		}
		for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
			var g goPackage
			if err := decoder.Decode(&g); err != nil {
				return nil, fmt.Errorf("reading what %s imports: %w", program, err)
			}
			madeForTest := g.ForTest != "" || strings.HasSuffix(g.ImportPath, ".test")
			if strings.HasPrefix(g.ImportPath, warren) && !madeForTest {
				found[g.ImportPath] = g
			}
		}
	}
	return slices.Collect(maps.Values(found)), nil
}

// require gives the project the versions and checksums that the module in dir was tested with, and
// then fits them to what the project imports.
func (p Project) require(ctx context.Context, dir string) error {
	var source struct {
		Go      string
		Require []struct{ Path, Version string }
	}
	var sums []byte
	out, err := goTool(ctx, dir, "mod", "edit", "-json")
	if err == nil {
		err = json.Unmarshal(out, &source)
	}
	if err == nil {
		sums, err = os.ReadFile(filepath.Join(dir, "go.sum"))
	}
	if err != nil {
		return fmt.Errorf("reading the requirements of %s: %w", dir, err)
	}
	edit := []string{"mod", "edit", "-go=" + source.Go}
	for _, r := range source.Require {
		if !strings.HasPrefix(r.Path, warren) {
			edit = append(edit, "-require="+r.Path+"@"+r.Version)
		}
	}
	if _, err := goTool(ctx, p.Dir, edit...); err != nil {
		return err
	}
	if err := p.writeFile("go.sum", sums); err != nil {
		return err
	}
	_, err = goTool(ctx, p.Dir, "mod", "tidy")
	return err
}
