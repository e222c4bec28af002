package admission

import "testing"

func TestANumberThatKubernetesRoundsIsRefused(t *testing.T) {
	run := func(id, more string) []byte {
		return []byte(`{"spec": {"workflowRef": {"name": "w"}, "params": {"p": [` + id + `]}` + more + `}}`)
	}
	const refused = "spec.params.p[0]: Kubernetes rounds"
	for id, want := range map[string]string{
		`9223372036854775807`:    "",
		`-9223372036854775808`:   "",
		`1e+30`:                  "",
		`"18446744073709551615"`: "",
		`{"windlass.dev/number": "18446744073709551615"}`: "",
		`9223372036854776000`:                             refused,
		`-10000000000000000000`:                           refused,
		`1.2345678901234568e+29`:                          refused,
	} {
		expect(t, id, mustReview(t, Request{Kind: "WorkflowRun", Object: run(id, "")}).Errors, want)
	}
	const stored = `9223372036854776000`
	cancel := Request{Kind: "WorkflowRun", Old: run(stored, ""), Object: run(stored, `, "cancel": "Stop"`)}
	expect(t, "cancelling a stored run", mustReview(t, cancel).Errors, "")
}
