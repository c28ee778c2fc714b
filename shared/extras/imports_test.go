package extras_test

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

func goCommand(t *testing.T, dir string, args ...string) string {
	t.Helper()
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOWORK=off")
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("go %s: %v\n%s", args, err, out)
	}
	return string(out)
}

func TestAFeatureLinksNoOthersDependencies(t *testing.T) {
	users := map[string]*regexp.Regexp{
		"modernc.org/":         regexp.MustCompile(`/registry/sqlite$`),
		"github.com/jackc/":    regexp.MustCompile(`/registry/postgres$`),
		"github.com/pressly/":  regexp.MustCompile(`/registry/(sqlstore|sqlite|postgres)$`),
		"go.opentelemetry.io/": regexp.MustCompile(`/telemetry$`),
		"github.com/rabbitmq/": regexp.MustCompile(`/(endpoint|transaction|transaction/example)$`),
		"extras/xsd":           regexp.MustCompile(`^$`),
	}
	for line := range strings.Lines(goCommand(t, ".", "list", "-tags=libxml2", "-f", "{{.ImportPath}} {{.Deps}}", "./...")) {
		name, links, _ := strings.Cut(line, " ")
		for dependency, allowed := range users {
			if strings.Contains(links, dependency) && !allowed.MatchString(name) {
				t.Errorf("%s links %s", name, dependency)
			}
		}
	}
}

func TestSimpleSendsModuleGraphHoldsNoneOfThem(t *testing.T) {
	graph := goCommand(t, "../../simple-send", "mod", "graph")
	if !strings.Contains(graph, "amqp091-go") {
		t.Fatalf("this is not its graph:\n%s", graph)
	}
	if found := regexp.MustCompile(`\S*(sqlite|pgx|lib/pq|goose|testcontainers|opentelemetry|extras)\S*`).FindAllString(graph, -1); found != nil {
		t.Errorf("it holds %s", found)
	}
}
