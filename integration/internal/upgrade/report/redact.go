package report

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

const mask = "[redacted]"

var (
	secretKey   = regexp.MustCompile(`(?i)((^|[^y])pass|secret|token|cookie|credential)[^.]*$`) // by its last part, and not bypass
	urlPassword = regexp.MustCompile(`(://[^:/@\s]*:)(\S+)@`)
)

// SecretsIn returns what must not be shown of a setting: its value if the key
// says that it is secret, or else the password of a URL in it.
func SecretsIn(key, value string) []string {
	if secretKey.MatchString(key) {
		return []string{value}
	}
	match := urlPassword.FindStringSubmatch(value)
	if match == nil {
		return nil
	}
	decoded, _ := url.PathUnescape(match[2])
	return []string{match[2], decoded}
}

// Redactor returns a function that hides the secrets, and the password of any URL.
// It is for text that Warren did not write: a broker's errors and a command's output.
func Redactor(secrets []string) func(string) string {
	// Longest first, so that a secret which begins with another is hidden whole.
	secrets = slices.SortedFunc(slices.Values(secrets), func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, secret := range secrets {
		// Hiding a word that every broker prints would only give it away.
		if secret != "" && secret != "guest" && secret != "rabbitmq" {
			pairs = append(pairs, secret, mask)
		}
	}
	replacer := strings.NewReplacer(pairs...)
	return func(text string) string { return urlPassword.ReplaceAllString(replacer.Replace(text), "${1}"+mask+"@") }
}
