package workflowtest

import (
	"encoding/xml"
	"strconv"
	"strings"
)

type junitReport struct {
	XMLName xml.Name   `xml:"testsuites"`
	Suite   junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name      string        `xml:"name,attr"`
	ClassName string        `xml:"classname,attr"`
	Seconds   string        `xml:"time,attr"`
	Failure   *junitFailure `xml:"failure"`
}

type junitFailure struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// EncodeJUnit returns a report in the XML format that CI systems read.
func EncodeJUnit(workflow string, results []Result) []byte {
	suite := junitSuite{Name: workflow, Tests: len(results)}
	for _, result := range results {
		seconds := strconv.FormatFloat(result.Duration.Seconds(), 'f', 3, 64)
		testCase := junitCase{Name: result.Name, ClassName: workflow, Seconds: seconds}
		if len(result.Problems) > 0 {
			suite.Failures++
			testCase.Failure = &junitFailure{Message: result.Problems[0], Text: strings.Join(result.Problems, "\n")}
		}
		suite.Cases = append(suite.Cases, testCase)
	}
	encoded, _ := xml.MarshalIndent(junitReport{Suite: suite}, "", "  ") // Strings and numbers always encode.
	return []byte(xml.Header + string(encoded) + "\n")
}
