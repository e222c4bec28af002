// Package resourceaction is the program in the pod of a `resource` stage. It does the action, and decides when
// the wait for the conditions is over, and how it ended.
package resourceaction

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client/config"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/gateway/values"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/runner"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/outputs"
	"windlass.dev/windlass/internal/spec/resource"
)

const (
	// exitStopped is the exit code of a process that SIGTERM ends.
	exitStopped = 143
	// maxMessage leaves room in the result for outputs, even if each byte is escaped.
	maxMessage = 600
)

// Main does the job in the file args[0] until ctx ends, writes the result to the file args[1], and
// returns the exit code.
func Main(ctx context.Context, args []string) (int, error) {
	if len(args) != 4 {
		return 1, errors.New("usage: " + resource.Subcommand + " JOB RESULT PLAN CONTAINERS")
	}
	var job resource.Job
	data, err := os.ReadFile(args[0])
	if err == nil {
		err = json.Unmarshal(data, &job)
	}
	if err != nil {
		return 1, err
	}
	cluster, err := config.GetConfig()
	if err != nil {
		return 1, err
	}
	gateway, err := runner.OpenSession(args[2])
	containers, badCount := strconv.Atoi(args[3])
	if err = errors.Join(err, badCount); err != nil {
		return 1, err
	}
	result, code := run(ctx, cluster, &job, values.NewBlockingStore(ctx, gateway.Gateway, gateway.StorageScope)), 0
	if result.Failure != nil {
		fmt.Println(result.Failure.Message)
		if code = 1; ctx.Err() != nil {
			code = exitStopped
		}
	}
	result = gateway.FitResult(ctx, result, containers)
	return code, os.WriteFile(args[1], result.Encode(), 0o666)
}

// session is one job being done.
type session struct {
	*resource.Job
	*objects
	// vars has `resource` once something has been seen.
	vars expr.Vars
	// awaited says what the session waits for, if it does.
	awaited string
}

// run keeps the outputs that can be computed of a job that fails, so that later stages can tell why.
func run(ctx context.Context, cluster *rest.Config, job *resource.Job, large expr.ValueStore) runner.Result {
	s := &session{Job: job}
	vars, err := expr.NewVars(&job.Scope)
	if err == nil {
		s.vars = vars.WithStore(large).WithAttempts(job.History)
		s.objects, err = locate(ctx, cluster, job.ResolveTarget())
	}
	if err == nil {
		err = s.do(ctx)
	}
	values, problem := outputs.Collect(job.Outputs, s.vars, outputs.Source{Evaluate: true})
	switch {
	case err != nil && ctx.Err() != nil:
		problem = &v1alpha1.State{Reason: v1alpha1.ReasonPodLost, Message: "it was stopped while waiting for " + s.waitsFor()}
	case err != nil:
		problem = new(explain(err))
	}
	result := runner.Result{Texts: map[string]string{}}
	if problem != nil {
		result.Failure = &runner.Failure{IsStepFault: problem.Phase == v1alpha1.PhaseFailed, Reason: problem.Reason, Message: names.Truncate(problem.Message, maxMessage)}
	}
	for name, value := range values {
		result.Texts[name] = string(value.Raw)
	}
	return result
}

func (s *session) waitsFor() string {
	if s.awaited == "" {
		return "the API server"
	}
	return s.awaited
}
