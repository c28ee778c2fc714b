package brokertest

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
)

// DefaultVersion is the series that starts when none is asked for.
const DefaultVersion = "4.2"

// Runtime is a way of running nodes.
type Runtime string

// The runtimes, in the order in which they are tried.
const (
	// Docker runs the official image, or the repository in RABBITMQ_IMAGE, through Testcontainers.
	Docker Runtime = "docker"
	// Process runs conda-forge's build, or else the rabbitmq-server on PATH, in a temporary folder.
	Process Runtime = "process"
)

// Options describes a broker. The zero value is one node of the default version.
type Options struct {
	// Version is exact ("4.2.5") or a series ("4.2"). Default: RABBITMQ_VERSION, else DefaultVersion.
	Version string
	// Nodes is the size of the cluster. Default: 1.
	Nodes int
	// Runtime defaults to BROKER_RUNTIME, else to the first that is available.
	Runtime Runtime
	// Config is extra rabbitmq.conf text. It overrides the harness's defaults,
	// but not its listeners, first user or clustering.
	Config string
	// Plugins are enabled in addition to rabbitmq_management.
	Plugins []string
	// FeatureFlags, if any, are the only optional flags enabled at first. Default: all stable ones.
	FeatureFlags []string
	// TLS adds an amqps listener with a private CA, which requires a client certificate.
	TLS bool
	// AMQPPort and ManagementPort fix the first node's ports. Default: free ones.
	AMQPPort, ManagementPort int
	// Progress gets a line before each slow step. Default: nothing is written.
	Progress io.Writer

	anyVersion bool // none was asked for, so whichever is on PATH will do
}

func (o Options) withDefaults() (Options, error) {
	o.Version = cmp.Or(o.Version, os.Getenv("RABBITMQ_VERSION"))
	o.anyVersion = o.Version == ""
	o.Version = cmp.Or(o.Version, DefaultVersion)
	o.Runtime = cmp.Or(o.Runtime, Runtime(os.Getenv("BROKER_RUNTIME")))
	o.Nodes = cmp.Or(o.Nodes, 1)
	if o.Progress == nil {
		o.Progress = io.Discard
	}
	if o.Nodes < 1 {
		return o, fmt.Errorf("a broker needs at least one node, not %d", o.Nodes)
	}
	if o.Runtime != "" && o.Runtime != Docker && o.Runtime != Process {
		return o, fmt.Errorf("BROKER_RUNTIME is %q: use %s or %s", o.Runtime, Docker, Process)
	}
	return o, CheckVersion(o.Version)
}

var versionForm = regexp.MustCompile(`^\d+\.\d+(\.\d+)?$`)

// CheckVersion returns an error unless version has the form of an exact one or of a series.
func CheckVersion(version string) error {
	if !versionForm.MatchString(version) {
		return fmt.Errorf("%q is not a RabbitMQ version: give an exact one (4.2.5) or a series (4.2)", version)
	}
	return nil
}

// satisfies reports whether an announced version is the wanted one, or in the wanted series.
func satisfies(announced, wanted string) bool {
	announced, _, _ = strings.Cut(announced, "+") // build metadata
	return announced == wanted || strings.HasPrefix(announced, wanted+".")
}

// before reports whether a well-formed version is older than the series major.minor.
func before(version string, major, minor int) bool {
	var hasMajor, hasMinor int
	_, _ = fmt.Sscanf(version, "%d.%d", &hasMajor, &hasMinor)
	return hasMajor < major || hasMajor == major && hasMinor < minor
}
