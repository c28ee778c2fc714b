package learning

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"example.com/warren/integration/internal/program"
	"example.com/warren/integration/internal/testenv"
	"example.com/warren/integration/internal/wait"
)

// container is what a Deployment says about running a program.
type container struct {
	Command   []string
	Env       []struct{ Name, Value string }
	Ports     []port
	Liveness  probe `yaml:"livenessProbe"`
	Readiness probe `yaml:"readinessProbe"`
}

type port struct {
	Name   string
	Number int `yaml:"containerPort"`
}

type probe struct {
	Get struct{ Path, Port string } `yaml:"httpGet"`
}

// deployed returns the container of each service.
func (p project) deployed(t *testing.T) []container {
	var containers []container
	documents := yaml.NewDecoder(strings.NewReader(read(t, p.dir, "deployment.yaml")))
	for _, name := range p.services {
		var deployment struct {
			Spec struct {
				Template struct {
					Spec struct{ Containers []container }
				}
			}
		}
		testenv.Must(t, documents.Decode(&deployment))
		c := deployment.Spec.Template.Spec.Containers[0]
		if !slices.Equal(c.Command, []string{name}) {
			t.Fatalf("deployment.yaml runs %q for %s", c.Command, name)
		}
		containers = append(containers, c)
	}
	return containers
}

// serve runs a program with the container's settings, apart from its secrets and its port, and waits
// until both probes pass.
func (c container) serve(t *testing.T, vhost *testenv.Vhost, path string) *program.Process {
	settings := program.Settings{}
	for _, env := range c.Env {
		if env.Value != "" {
			settings[env.Name] = env.Value
		}
	}
	p := vhost.Serve(t, path, settings.With(program.Settings{"HTTP_ADDR": "127.0.0.1:0"}))
	addr := regexp.MustCompile(`addr=(127\.0\.0\.1:\d+)`).FindStringSubmatch(p.Log())[1]
	for _, probe := range []probe{c.Liveness, c.Readiness} {
		if port := c.Ports[0]; probe.Get.Port != port.Name || settings["HTTP_ADDR"] != fmt.Sprintf(":%d", port.Number) {
			t.Errorf("%+v does not reach HTTP_ADDR=%s through %+v", probe, settings["HTTP_ADDR"], port)
		}
		testenv.Must(t, wait.For(testenv.Context(t), "200 from "+probe.Get.Path, func() (bool, error) {
			answer, err := http.Get("http://" + addr + probe.Get.Path)
			if err != nil {
				return false, err
			}
			return answer.StatusCode == http.StatusOK, answer.Body.Close()
		}))
	}
	return p
}
