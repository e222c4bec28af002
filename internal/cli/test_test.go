package cli_test

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"testing"

	"github.com/onsi/ginkgo/v2/reporters"
	. "github.com/onsi/gomega"
)

const deployWorkflow = "../../examples/testing/deploy.yaml"

func TestTheExampleCasesPass(t *testing.T) {
	NewWithT(t).Expect(windlass(t, "", "test", deployWorkflow, "../../examples/testing/deploy-cases.yaml")).
		To(says(0, "^✓ a healthy version stays", "^3 cases, 0 failed"))
}

func TestAFailedCaseIsInTheJUnitReport(t *testing.T) {
	g, report := NewWithT(t), filepath.Join(t.TempDir(), "report.xml")
	cases := file(t, "cases.yaml", "\ufeff---\r\n---\r\ncases:\r\n"+
		"- {name: good, params: {version: a}}\r\n"+
		"- {name: \"<bad> & \\e[2J\", params: {version: a}, stubs: {check: {fail: {}}}}\r\n")
	g.Expect(windlass(t, "", "test", deployWorkflow, cases, "--junit", report)).
		To(says(1, `^✗ <bad> & \\x1b\[2J\n    the run is Failed, and not Succeeded: stage check failed`))

	content, err := os.ReadFile(report)
	g.Expect(err).NotTo(HaveOccurred())
	var suites reporters.JUnitTestSuites
	g.Expect(xml.Unmarshal(content, &suites)).To(Succeed())
	g.Expect(suites.TestSuites).To(ConsistOf(And(HaveField("Failures", 1), HaveField("TestCases", HaveExactElements(
		HaveField("Failure", BeNil()),
		And(HaveField("Name", HavePrefix("<bad> & ")), HaveField("Failure.Message", HavePrefix("the run is Failed"))),
	)))))
}

func TestMistakesInTheCasesHaveTheirPositions(t *testing.T) {
	for cases, want := range map[string]string{
		"cases:\n- name: a\n  stub: {}":                                  `cases.yaml:3:3: .*did you mean "stubs"`,
		"cases:\n- name: a\n  params: {version: a}\n  stubs: {chek: {}}": `cases.yaml:4:11: .*did you mean "check"`,
		"cases:\n- name: a":                                              `cases\[0\].params.version: Required`,
		"workflow: other\ncases: [{name: a}]":                            "to one of deploy",
		"cases: []":                                                      "at least one case",
		"- name: a":                                                      "exactly one map",
	} {
		NewWithT(t).Expect(windlass(t, "", "test", deployWorkflow, file(t, "cases.yaml", cases))).To(says(2, want))
	}
}
