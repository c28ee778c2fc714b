// Package report writes a run's results as Markdown and as a chart.
package report

import (
	"context"
	"fmt"
	"path"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"

	"github.com/shirou/gopsutil/v4/cpu"
	"github.com/shirou/gopsutil/v4/mem"

	"example.com/warren/integration/bench/internal/measure"
)

// Report is a whole run.
type Report struct {
	Facts  []Fact
	Tables []measure.Table
}

// Fact is something that the results depend on, such as the broker's version.
type Fact struct{ Name, Value string }

var libraries = []string{
	"github.com/rabbitmq/amqp091-go", "github.com/ThreeDotsLabs/watermill", "github.com/ThreeDotsLabs/watermill-amqp/v3",
	"gocloud.dev/pubsub/rabbitpubsub", "github.com/riverqueue/river",
}

// Machine describes the hardware, and what this executable was built from.
func Machine(ctx context.Context) []Fact {
	hardware := fmt.Sprintf("%d cores", runtime.NumCPU())
	if cores, err := cpu.InfoWithContext(ctx); err == nil && len(cores) > 0 {
		hardware += " of " + cores[0].ModelName
	}
	if memory, err := mem.VirtualMemoryWithContext(ctx); err == nil {
		hardware += fmt.Sprintf(", %.0f GiB", float64(memory.Total)/(1<<30))
	}
	versions := []string{fmt.Sprintf("%s %s/%s", runtime.Version(), runtime.GOOS, runtime.GOARCH)}
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range build.Deps {
			if slices.Contains(libraries, module.Path) {
				versions = append(versions, path.Base(strings.TrimSuffix(module.Path, "/v3"))+" "+module.Version)
			}
		}
	}
	return []Fact{{"Hardware", hardware + ", shared by clients and servers"}, {"Built with", strings.Join(versions, ", ")}}
}

func title(table measure.Table) string {
	if table.Phase == "" {
		return table.Row.Title
	}
	return table.Row.Title + ": " + table.Phase
}

// figure writes a number with commas, and with a decimal only if it is small.
func figure(value float64) string {
	if value < 99.95 {
		return strconv.FormatFloat(value, 'f', 1, 64)
	}
	text := strconv.FormatFloat(value, 'f', 0, 64)
	for i := len(text) - 3; i > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}
