//go:build install

// The tests in this file take minutes, so `make test` leaves them to `make test-install`.

package learning

import (
	"archive/zip"
	"cmp"
	"crypto/sha256"
	"debug/buildinfo"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"example.com/warren/integration/internal/markdown"
	"example.com/warren/integration/internal/program"
	"example.com/warren/integration/internal/testenv"
)

const (
	release = "v9.8.7"
	host    = runtime.GOOS + "/" + runtime.GOARCH
)

var installed = []string{
	"warren", program.SimpleSend, program.SimpleReceive, program.Publisher, program.Subscriber,
	program.RPCClient, program.RPCServer, program.Scheduler,
}

// clone commits the working tree to a repository of its own, tags it, and returns a clone of that.
func clone(t *testing.T) string {
	t.Helper()
	origin, dir := t.TempDir(), filepath.Join(t.TempDir(), "warren")
	run(t, origin, "git", "init", "--bare")
	for _, step := range [][]string{{"add", "."}, {"commit", "--message", "Release"}, {"tag", release}} {
		run(t, "../..", "env", append([]string{
			"GIT_CONFIG_GLOBAL=" + os.DevNull, "git", "--git-dir", origin, "--work-tree", ".",
			"-c", "user.name=test", "-c", "user.email=test@example.com",
		}, step...)...)
	}
	run(t, origin, "git", "clone", "file://"+origin, dir)
	return dir
}

// worksAnywhere runs the programs in bin from another folder.
func worksAnywhere(t *testing.T, bin string) {
	t.Helper()
	elsewhere := t.TempDir()
	for _, name := range installed {
		if got := run(t, elsewhere, filepath.Join(bin, name), "--version"); got != name+" "+release+"\n" {
			t.Errorf("%s --version printed %q, want %s", name, got, release)
		}
	}
	t.Log(run(t, elsewhere, filepath.Join(bin, "warren"), "demo")) // which fails if it loses a message
	if left, err := os.ReadDir(elsewhere); err != nil || len(left) > 0 {
		t.Errorf("the demo left %v in its working directory (%v)", left, err)
	}
}

func TestInstallFromAClone(t *testing.T) {
	dir, bin := clone(t), t.TempDir()
	run(t, dir, "env", "GOBIN="+bin, "make", "install")
	if changed := run(t, dir, "git", "status", "--porcelain"); changed != "" {
		t.Errorf("installing changed the clone:\n%s", changed)
	}
	testenv.Must(t, os.RemoveAll(dir))
	worksAnywhere(t, bin)
}

func TestInstallFromAnArchive(t *testing.T) {
	dir, unpacked := clone(t), t.TempDir()
	platforms := strings.Fields(cmp.Or(os.Getenv("PLATFORMS"), host))
	if !slices.Contains(platforms, host) {
		platforms = append(platforms, host)
	}
	run(t, dir, "make", "dist", "PLATFORMS="+strings.Join(platforms, " "))
	for _, platform := range platforms {
		unpack(t, filepath.Join(dir, "dist"), platform, unpacked)
	}
	testenv.Must(t, os.RemoveAll(dir))
	worksAnywhere(t, filepath.Join(unpacked, archiveName(host)))
}

func archiveName(platform string) string {
	return "warren_" + release + "_" + strings.ReplaceAll(platform, "/", "_")
}

// unpack checks an archive's checksum, unpacks it, and checks that every program is built for its platform.
func unpack(t *testing.T, dist, platform, into string) {
	t.Helper()
	system, arch, _ := strings.Cut(platform, "/")
	name, exe := archiveName(platform)+".tar.gz", ""
	if system == "windows" {
		name, exe = archiveName(platform)+".zip", ".exe"
		archive, err := zip.OpenReader(filepath.Join(dist, name))
		testenv.Must(t, err)
		defer archive.Close()
		testenv.Must(t, os.CopyFS(into, archive))
	} else {
		run(t, into, "tar", "-xzf", filepath.Join(dist, name))
	}
	if line := fmt.Sprintf("%x  %s\n", sha256.Sum256([]byte(read(t, dist, name))), name); !strings.Contains(read(t, dist, "SHA256SUMS"), line) {
		t.Errorf("SHA256SUMS lacks %s", line)
	}
	for _, name := range installed {
		info, err := buildinfo.ReadFile(filepath.Join(into, archiveName(platform), name+exe))
		testenv.Must(t, err)
		for key, value := range map[string]string{"GOOS": system, "GOARCH": arch} {
			if !slices.Contains(info.Settings, debug.BuildSetting{Key: key, Value: value}) {
				t.Errorf("%s for %s was not built with %s=%s", name, platform, key, value)
			}
		}
	}
}

// TestInstallAsALibrary runs the commands that the docs give, on the code that they show.
func TestInstallAsALibrary(t *testing.T) {
	dir := filepath.Join(clone(t), "..", "billing")
	testenv.Must(t, os.CopyFS(dir, os.DirFS("testdata/billing")))
	page, err := markdown.Read("../../docs/starting-a-service.md")
	testenv.Must(t, err)
	run(t, dir, "go", "mod", "init", "example.com/billing")

	run(t, dir, "sh", "-ec", page.Code("Use shared in your own main", "sh")[0])
	printed := run(t, dir, "env", "AMQP_URL="+testenv.NewVhost(t).URL, "go", "run", ".")
	if !strings.Contains(printed, "invoice 1001 is due\n") {
		t.Errorf("the program printed:\n%s", printed)
	}

	testenv.Must(t, os.CopyFS(dir, os.DirFS("testdata/billing-test")))
	if printed := run(t, dir, "sh", "-ec", page.Code("Use brokertest in your own tests", "sh")[0]); !strings.Contains(printed, "ok  \texample.com/billing") {
		t.Errorf("its test did not run:\n%s", printed)
	}
}
