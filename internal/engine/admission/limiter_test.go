package admission

import (
	"strings"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"

	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/spec/expr"
)

func TestApproversAreResolvedUnderTheLimiter(t *testing.T) {
	// The template's param is large, so resolving the approval has to wait for its turn to parse it.
	stage := `{status: {phase: Waiting}, spec: {uses: {template: ask}, origin: {calls: [{approval: {users: [ann]},
  params: [{name: notes, default: ` + strings.Repeat("x", expr.MaxInlineSize) + `}]}]}, RESULT}}`
	request := Request{
		Kind:   "Stage",
		Old:    toJSON(t, strings.Replace(stage, "RESULT", "", 1)),
		Object: toJSON(t, strings.Replace(stage, "RESULT", "result: {phase: Succeeded}", 1)),
		User:   authenticationv1.UserInfo{Username: "ann"},
	}
	reviewer := Reviewer{Programs: compile.NewCache(), Limiter: &expr.Limiter{}}

	release := reviewer.Limiter.AcquireParsing(expr.MaxValueSize)
	done := make(chan struct{})
	go func() {
		defer close(done)
		result, err := reviewer.Review(t.Context(), request)
		if err != nil || len(result.Errors) > 0 {
			t.Errorf("the answer was not accepted: %v, %v", err, result.Errors)
		}
	}()
	select {
	case <-done:
		t.Error("the review did not wait for the limiter")
	case <-time.After(200 * time.Millisecond):
	}
	release()
	<-done
}
