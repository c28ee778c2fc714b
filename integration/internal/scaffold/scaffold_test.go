package scaffold

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const checkout = "../../.."

func TestAFolderThatIsNotEmptyIsLeftAlone(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "README.md"), []byte("mine"), 0o666); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{dir, dir + "/missing/.."} {
		err := Project{"rpc", name, "example.com/shop"}.Write(t.Context(), checkout)
		if err == nil || !strings.Contains(err.Error(), "not empty") {
			t.Errorf("%s: got %v, want a refusal", name, err)
		}
		entries, _ := os.ReadDir(dir)
		if kept, _ := os.ReadFile(filepath.Join(dir, "README.md")); len(entries) != 1 || string(kept) != "mine" {
			t.Fatalf("%s: the folder now holds %v, and its README %q", name, entries, kept)
		}
	}
}

func TestAFailureNamesItsCauseAndLeavesNothing(t *testing.T) {
	for _, test := range []struct{ pattern, module, root, want string }{
		{"fanout", "example.com/shop", checkout, "use one of work-queue, pubsub, rpc, scheduler"},
		{"rpc", "my shop", checkout, "MODULE=my shop"},
		{"rpc", "https://example.com/shop", checkout, "MODULE=https"},
		{"rpc", "example.com/shop", t.TempDir(), "finding what rpc-server imports"},
	} {
		empty := t.TempDir()
		for _, dir := range []string{empty, filepath.Join(empty, "new")} {
			err := Project{test.pattern, dir, test.module}.Write(t.Context(), test.root)
			if err == nil || !strings.Contains(err.Error(), test.want) {
				t.Errorf("got %v, want %q", err, test.want)
			}
			if left, err := os.ReadDir(empty); err != nil || len(left) > 0 {
				t.Errorf("%q left %v (%v)", test.want, left, err)
			}
		}
	}
}

func TestAProjectInsideAWorkspaceCanBeUsed(t *testing.T) {
	workspace := t.TempDir()
	if err := os.WriteFile(filepath.Join(workspace, "go.work"), []byte("go 1.26.0\n"), 0o666); err != nil {
		t.Fatal(err)
	}
	dir := filepath.Join(workspace, "my services", "shop")
	if err := (Project{"work-queue", dir, "shop"}).Write(t.Context(), checkout); err != nil {
		t.Fatal(err)
	}
	list := exec.CommandContext(t.Context(), "go", "list", "-deps", "./cmd/simple-send")
	list.Dir = dir
	list.Env = append(list.Environ(), "GOWORK=")
	if out, err := list.CombinedOutput(); err != nil || !strings.Contains(string(out), "\nshop/internal/rabbit\n") {
		t.Fatalf("%v\n%s", err, out)
	}
}

func TestShortNameSuitsDockerAndKubernetes(t *testing.T) {
	for module, want := range map[string]string{
		"example.com/shop":               "shop",
		"github.com/Acme/Order_Desk/v2":  "order-desk",
		"example.com":                    "example-com",
		"example.com/_":                  "service",
		strings.Repeat("a", 39) + "-end": strings.Repeat("a", 39),
	} {
		if got := shortName(module); got != want {
			t.Errorf("%s: got %q, want %q", module, got, want)
		}
	}
}
