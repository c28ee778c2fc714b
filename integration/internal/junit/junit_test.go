package junit_test

import (
	"strings"
	"testing"
	"time"

	"example.com/warren/integration/internal/junit"
)

func TestResultsAreCountedAndNamesStayText(t *testing.T) {
	var got strings.Builder
	err := junit.Write(&got, junit.Suite{Name: "4.2.5", Cases: []junit.Case{
		{Name: "passes", Time: 1500 * time.Millisecond, Output: "a note"},
		{Name: `<b>"&`, Failure: "lost 1\n]]>\x00"},
		{Name: "cannot run", Error: "no broker"},
		{Name: "left out", Skipped: "needs faults"},
	}})
	const want = `<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="4" failures="1" errors="1" skipped="1">
  <testsuite name="4.2.5" tests="4" failures="1" errors="1" skipped="1">
    <testcase name="passes" classname="4.2.5" time="1.500">
      <system-out>a note</system-out>
    </testcase>
    <testcase name="&lt;b&gt;&#34;&amp;" classname="4.2.5" time="0.000">
      <failure message="lost 1">lost 1&#xA;]]&gt;` + "\uFFFD" + `</failure>
    </testcase>
    <testcase name="cannot run" classname="4.2.5" time="0.000">
      <error message="no broker">no broker</error>
    </testcase>
    <testcase name="left out" classname="4.2.5" time="0.000">
      <skipped message="needs faults">needs faults</skipped>
    </testcase>
  </testsuite>
</testsuites>
`
	if err != nil || got.String() != want {
		t.Errorf("got %v and\n%s\nwant\n%s", err, got.String(), want)
	}
}
