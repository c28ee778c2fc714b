package scaffold

import (
	"bytes"
	"cmp"
	"embed"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"text/template"
)

//go:embed templates
var templateFiles embed.FS

var templates = template.Must(template.New("").Funcs(template.FuncMap{"base": path.Base}).ParseFS(templateFiles, "templates/*"))

// rendered maps each file that is not copied from the checkout to its template.
var rendered = map[string]string{
	"README.md":       "readme.tmpl",
	"Dockerfile":      "dockerfile.tmpl",
	"compose.yaml":    "compose.tmpl",
	"deployment.yaml": "deployment.tmpl",
	".gitignore":      "ignore.tmpl",
	".dockerignore":   "ignore.tmpl",
}

// render writes the files that surround the code.
func (p Project) render(root string, from pattern) error {
	data := struct {
		Pattern      pattern
		Module, Name string
	}{from, p.Module, shortName(p.Module)}
	for name, source := range rendered {
		var content bytes.Buffer
		if err := templates.ExecuteTemplate(&content, source, data); err != nil {
			return fmt.Errorf("making %s: %w", name, err)
		}
		if err := p.writeFile(name, content.Bytes()); err != nil {
			return err
		}
	}
	// The licence asks that its notice go with copies. The project's own is its author's to choose.
	licence, err := os.ReadFile(filepath.Join(root, "LICENSE"))
	if err != nil {
		return err
	}
	return p.writeFile("LICENSE.warren", licence)
}

var (
	majorVersion = regexp.MustCompile(`/v[0-9]+$`)
	notInAName   = regexp.MustCompile(`[^a-z0-9]+`)
)

// shortName makes of a module path a name that Docker and Kubernetes accept, with room for a program's name after it.
func shortName(module string) string {
	name := notInAName.ReplaceAllString(strings.ToLower(path.Base(majorVersion.ReplaceAllString(module, ""))), "-")
	return cmp.Or(strings.Trim(name[:min(len(name), 40)], "-"), "service")
}
