package docs

import (
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"example.com/warren/integration/internal/testenv"
)

func TestGoBlocksAreExcerptsOfRealFiles(t *testing.T) {
	// The tests of `make new` compile the code in its README's template.
	var sources []string
	for _, content := range files(t, func(name string) bool { return path.Ext(name) == ".go" || path.Ext(name) == ".tmpl" }) {
		sources = append(sources, squeeze(content))
	}
	for name, page := range pages(t) {
		for _, block := range page.Blocks {
			excerpt := squeeze(block.Text)
			if block.Language == "go" && !slices.ContainsFunc(sources, func(source string) bool { return isExcerpt(excerpt, source) }) {
				t.Errorf("%s, under %q: no file has these lines (a line `// ...` stands for any others):\n%s", name, block.Heading, block.Text)
			}
		}
	}
}

// squeeze drops blank lines and the spacing that gofmt varies, and puts each line between two newlines of its own.
func squeeze(code string) string {
	var squeezed strings.Builder
	for line := range strings.Lines(code) {
		if words := strings.Fields(line); len(words) > 0 {
			squeezed.WriteString("\n" + strings.Join(words, " ") + "\n")
		}
	}
	return squeezed.String()
}

func isExcerpt(excerpt, source string) bool {
	for run := range strings.SplitSeq(excerpt, "\n// ...\n") {
		var found bool
		if _, source, found = strings.Cut(source, run); !found {
			return false
		}
	}
	return true
}

func TestAnExcerptKeepsWholeLinesInOrder(t *testing.T) {
	for excerpt, want := range map[string]bool{
		"a()\n\n  b()": true, "a()\n// ...\nc()": true, "a()\nc()": false, "c()\n// ...\na()": false, "a(": false,
	} {
		if got := isExcerpt(squeeze(excerpt), squeeze("a()\n\tb()\nc()\n")); got != want {
			t.Errorf("%q: got %v", excerpt, got)
		}
	}
}

func TestRelativeLinksResolve(t *testing.T) {
	all := pages(t)
	for name, page := range all {
		for _, destination := range page.Links {
			link, err := url.Parse(destination)
			testenv.Must(t, err)
			target := name
			if link.Path != "" {
				target = path.Join(path.Dir(name), link.Path)
			}
			isAnchor := func(heading string) bool { return anchor(heading) == link.Fragment }
			switch {
			case link.IsAbs():
			case !exists(target) || strings.HasPrefix(target, "../"):
				t.Errorf("%s links to %s, which is not in the checkout", name, destination)
			case link.Fragment != "" && isPage(target) && !slices.ContainsFunc(all[target].Headings, isAnchor):
				t.Errorf("%s links to %s, and that page has no such heading", name, destination)
			}
		}
	}
}

var notInAnAnchor = regexp.MustCompile(`[^\pL\pN _-]`)

// anchor is the fragment that GitHub gives a heading.
func anchor(heading string) string {
	return strings.ReplaceAll(notInAnAnchor.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
}

func TestTroubleshootingQuotesRealMessages(t *testing.T) {
	code := files(t, func(name string) bool { return path.Ext(name) == ".go" && !strings.HasSuffix(name, "_test.go") })
	var quoted int
	for _, heading := range pages(t)["docs/troubleshooting.md"].Headings {
		for _, message := range regexp.MustCompile("`([^`]+)`").FindAllStringSubmatch(heading, -1) {
			quoted++
			for part := range strings.SplitSeq(message[1], "…") {
				if !anyHas(code, strings.TrimSpace(part)) {
					t.Errorf("no program says %q, of the heading %s", part, heading)
				}
			}
		}
	}
	if quoted == 0 {
		t.Error("no heading quotes a message")
	}
}
