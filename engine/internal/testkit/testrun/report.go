package testrun

import (
	"encoding/xml"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/samber/lo"

	"flowd.dev/flowd/internal/lazyregexp"
)

// Text is the result's part of the report. It has the log if the script did not pass, or if verbose.
func (r Result) Text(verbose bool) string {
	var text strings.Builder
	fmt.Fprintf(&text, "%-4s  %s (%.1fs)\n", r.Outcome, r.Path, r.Took.Seconds())
	if verbose || r.Outcome != Passed {
		for line := range strings.Lines(r.Log) {
			text.WriteString("      " + line)
		}
	}
	if r.Covered != "" {
		fmt.Fprintf(&text, "      %s\n", r.Covered)
	}
	for _, name := range r.Updated {
		fmt.Fprintf(&text, "      updated %s\n", name)
	}
	return text.String()
}

// Count tells how many scripts had an outcome.
func Count(results []Result, outcome Outcome) int {
	return lo.CountBy(results, func(r Result) bool { return r.Outcome == outcome })
}

type junitReport struct {
	XMLName xml.Name   `xml:"testsuites"`
	Suite   junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Time     string      `xml:"time,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name      string       `xml:"name,attr"`
	ClassName string       `xml:"classname,attr"`
	File      string       `xml:"file,attr"`
	Time      string       `xml:"time,attr"`
	Failure   *junitDetail `xml:"failure"`
	Skipped   *junitDetail `xml:"skipped"`
}

type junitDetail struct {
	Message string `xml:"message,attr,omitempty"`
	Log     string `xml:",chardata"`
}

var failureLine = lazyregexp.New(`(?m)^FAIL: .*`)

// JUnit is the report as XML, for CI systems.
func JUnit(results []Result) ([]byte, error) {
	suite := junitSuite{Name: "flowd test", Tests: len(results), Failures: Count(results, Failed), Skipped: Count(results, Skipped)}
	var total time.Duration
	for _, r := range results {
		one := junitCase{Name: filepath.Base(r.Path), ClassName: filepath.Dir(r.Path), File: r.Path, Time: seconds(r.Took)}
		switch r.Outcome {
		case Failed:
			one.Failure = &junitDetail{strings.TrimPrefix(failureLine.FindString(r.Log), "FAIL: "), r.Log}
		case Skipped:
			one.Skipped = &junitDetail{Log: r.Log}
		case Passed:
		}
		suite.Cases, total = append(suite.Cases, one), total+r.Took
	}
	suite.Time = seconds(total)
	text, err := xml.MarshalIndent(junitReport{Suite: suite}, "", "  ")
	return []byte(xml.Header + string(text) + "\n"), err
}

func seconds(d time.Duration) string { return fmt.Sprintf("%.3f", d.Seconds()) }
