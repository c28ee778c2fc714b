// Package brokerconf reads how the user's nodes are set up (rabbitmq.conf, enabled_plugins and
// a listing of feature flags) and lets through only what is known to stay on the node.
package brokerconf

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"example.com/warren/integration/internal/upgrade/report"
)

// Setting is one line of rabbitmq.conf.
type Setting struct {
	Key, Value string
	Line       int
}

// Subject names the setting as a report does.
func (s Setting) Subject() string { return "setting " + s.Key }

// Conf is the content of a rabbitmq.conf.
type Conf []Setting

var (
	settingLine  = regexp.MustCompile(`^([\w.\\-]+)\s*=\s*(.*)$`)
	includeLine  = regexp.MustCompile(`^include\s+\S`)
	trailingNote = regexp.MustCompile(`\s*#.*`)
)

// ParseConf reads rabbitmq.conf. As in RabbitMQ, the last line for a key wins.
// An error names the line and does not quote it, since it may hold a password.
func ParseConf(text []byte) (Conf, error) {
	var conf Conf
	place := map[string]int{}
	for i, line := range strings.Split(string(text), "\n") {
		line = strings.TrimSpace(line)
		match := settingLine.FindStringSubmatch(line)
		switch {
		case line == "" || line[0] == '#':
		case includeLine.MatchString(line):
			conf = append(conf, Setting{Key: "include", Line: i + 1})
		case match != nil:
			setting := Setting{match[1], unquote(match[2]), i + 1}
			if at, repeated := place[setting.Key]; repeated {
				conf[at] = setting
			} else {
				place[setting.Key] = len(conf)
				conf = append(conf, setting)
			}
		case line[0] == '[' || line[0] == '%':
			return nil, fmt.Errorf("line %d: this looks like Erlang terms (advanced.config), which cannot be checked for hosts and paths: give rabbitmq.conf, with lines of key = value", i+1)
		default:
			return nil, fmt.Errorf("line %d: expected key = value", i+1)
		}
	}
	return conf, nil
}

func unquote(value string) string {
	if end := strings.LastIndexByte(value, '\''); end > 0 && value[0] == '\'' {
		return value[1:end]
	}
	return trailingNote.ReplaceAllString(value, "")
}

// String writes the settings as a rabbitmq.conf.
func (c Conf) String() string {
	var out strings.Builder
	for _, s := range c {
		fmt.Fprintf(&out, "%s = %s\n", s.Key, s.Value)
	}
	return out.String()
}

// Without returns the settings that are not among others.
func (c Conf) Without(others Conf) Conf {
	return slices.DeleteFunc(slices.Clone(c), func(s Setting) bool { return slices.Contains(others, s) })
}

// Secrets returns the passwords in the settings, so that text from elsewhere can be cleaned of them.
func (c Conf) Secrets() []string {
	var secrets []string
	for _, s := range c {
		if !allowed.MatchString(s.Key) {
			secrets = append(secrets, report.SecretsIn(s.Key, s.Value)...)
		}
	}
	return secrets
}
