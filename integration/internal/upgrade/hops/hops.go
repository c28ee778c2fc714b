// Package hops plans the versions that a rolling upgrade has to pass through.
//
// This is the one part of a rehearsal that is read and not observed: a node will
// boot on data that is too old for it, so booting proves nothing about a path.
package hops

import (
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/mod/semver"
)

// furthest maps each release series to the newest one that RabbitMQ supports
// upgrading it to in place. Every series in between is supported too.
var furthest = map[string]string{
	"3.11": "3.12",
	"3.12": "3.13",
	"3.13": "4.2",
	"4.0":  "4.2",
	"4.1":  "4.2",
	"4.2":  "4.3",
	"4.3":  "4.3",
}

// oldest is the first release that can be upgraded to the series after its own.
const oldest = "3.11.18"

var versionForm = regexp.MustCompile(`^(0|[1-9]\d*)(\.(0|[1-9]\d*)){1,2}$`)

// Plan returns the shortest supported path, both ends included. A version is exact
// (4.2.5) or a series (4.2); the stops in between are series.
func Plan(from, to string) ([]string, error) {
	for _, version := range []string{from, to} {
		if err := check(version); err != nil {
			return nil, err
		}
	}
	if from == to {
		return nil, fmt.Errorf("%s to %s is no upgrade: name a newer target", from, to)
	}
	if Before(to, from) {
		return nil, fmt.Errorf("%s to %s is a downgrade, which RabbitMQ does not support: move to a new cluster instead", from, to)
	}
	path := []string{from}
	for stop := furthest[series(from)]; Before(stop, to); stop = furthest[stop] {
		path = append(path, stop)
	}
	return append(path, to), nil
}

// CheckFlags refuses a path that the cluster's enabled feature flags rule out.
func CheckFlags(path []string, enabled map[string]bool) error {
	from, to := path[0], path[len(path)-1]
	if enabled["khepri_db"] && series(from) == "3.13" && series(to) != "3.13" {
		return fmt.Errorf("%s with khepri_db enabled cannot be upgraded in place to %s: move to a new cluster (blue-green); "+
			"rehearse without --feature-flags to get the definitions for it", from, to)
	}
	return nil
}

// Before reports whether a is older than b. A series is neither older nor newer than its own releases.
func Before(a, b string) bool {
	if a == series(a) || b == series(b) {
		a, b = series(a), series(b)
	}
	return semver.Compare("v"+a, "v"+b) < 0
}

func check(version string) error {
	if !versionForm.MatchString(version) {
		return fmt.Errorf("%q is not a RabbitMQ version: write a release (4.2.5) or a series (4.2)", version)
	}
	if _, known := furthest[series(version)]; !known || Before(version, oldest) {
		return fmt.Errorf("no supported upgrade path is known for %s: Warren knows %s to 3.13 and 4.0 to 4.3", version, oldest)
	}
	return nil
}

func series(version string) string {
	return strings.TrimPrefix(semver.MajorMinor("v"+version), "v")
}
