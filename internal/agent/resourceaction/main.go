package resourceaction

import (
	"cmp"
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
	// exitStopped is the exit code of a process that SIGTERM has ended.
	exitStopped = 143
	// maxMessageSize leaves room for outputs in the result, even if every byte of the message has to be escaped.
	maxMessageSize = 600
)

// Main runs the program and returns its exit code. The arguments are the file with the job, the file to write the
// result to, the folder with the runner's plan, and the number of containers in the pod.
func Main(ctx context.Context, args []string) (int, error) {
	if len(args) != 4 {
		return 1, errors.New("usage: " + resource.Subcommand + " JOB RESULT PLAN CONTAINERS")
	}
	jobPath, resultPath, planDir := args[0], args[1], args[2]
	containers, err := strconv.Atoi(args[3])
	if err != nil {
		return 1, fmt.Errorf("parsing the number of containers: %w", err)
	}
	job, err := readJob(jobPath)
	if err != nil {
		return 1, fmt.Errorf("reading the job: %w", err)
	}
	restConfig, err := config.GetConfig()
	if err != nil {
		return 1, fmt.Errorf("loading the cluster's configuration: %w", err)
	}
	session, err := runner.OpenSession(planDir)
	if err != nil {
		return 1, err
	}

	result := run(ctx, restConfig, job, values.NewBlockingStore(ctx, session.Gateway, session.StorageScope))
	code := 0
	if result.Failure != nil {
		fmt.Println(result.Failure.Message)
		code = 1
		if ctx.Err() != nil {
			code = exitStopped
		}
	}
	result = session.FitResult(ctx, result, containers)
	if err := os.WriteFile(resultPath, result.Encode(), 0o666); err != nil {
		return code, fmt.Errorf("writing the result: %w", err)
	}
	return code, nil
}

func readJob(path string) (*resource.Job, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	job := &resource.Job{}
	return job, json.Unmarshal(data, job)
}

// action is the state of one job while it runs.
type action struct {
	job *resource.Job
	// target is nil until the job's kind has been found on the API server.
	target *target
	// vars includes `resource` once an object has been seen.
	vars expr.Vars
	// waitingFor describes what the action is waiting for, if anything.
	waitingFor string
}

// run carries out a job. If the job fails, the result still has the outputs that can be computed, so that later stages
// can tell what went wrong.
func run(ctx context.Context, restConfig *rest.Config, job *resource.Job, store expr.ValueStore) runner.Result {
	a := &action{job: job}
	err := a.prepare(ctx, restConfig, store)
	if err == nil {
		err = a.execute(ctx)
	}
	collected, problem := outputs.Collect(job.Outputs, a.vars, outputs.Source{Evaluate: true})
	switch {
	case err != nil && ctx.Err() != nil:
		message := "it was stopped while waiting for " + cmp.Or(a.waitingFor, "the API server")
		problem = &v1alpha1.State{Reason: v1alpha1.ReasonPodLost, Message: message}
	case err != nil:
		problem = new(a.stateForError(ctx, err))
	}

	result := runner.Result{Texts: map[string]string{}}
	if problem != nil {
		result.Failure = &runner.Failure{
			IsStepFault: problem.Phase == v1alpha1.PhaseFailed,
			Reason:      problem.Reason,
			Message:     names.Truncate(problem.Message, maxMessageSize),
		}
	}
	for name, value := range collected {
		result.Texts[name] = string(value.Raw)
	}
	return result
}

// prepare sets up the variables for the job's expressions, and finds the job's kind on the API server.
func (a *action) prepare(ctx context.Context, restConfig *rest.Config, store expr.ValueStore) error {
	vars, err := expr.NewVars(&a.job.Scope)
	if err != nil {
		return err
	}
	a.vars = vars.WithStore(store).WithAttempts(a.job.History)
	a.target, err = discoverTarget(ctx, restConfig, a.job.ResolveTarget())
	return err
}
