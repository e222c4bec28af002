package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/printers"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/cli/follow"
	"windlass.dev/windlass/internal/cli/lint"
	"windlass.dev/windlass/internal/cli/manifest"
	"windlass.dev/windlass/internal/cli/submit"
	"windlass.dev/windlass/internal/local"
)

const runHelp = `Lint files and folders, or standard input for -, apply all that they hold, and follow each
WorkflowRun and Stage to its end. If they hold neither, a run is started of the one Workflow that
has stages and that no other uses.

Progress and logs go to standard error, and the run's outputs to standard output.

Exit codes: 0 Succeeded, 1 Failed, 2 input or usage refused, 3 Error, 4 Cancelled,
5 no cluster to use, 130 interrupted.`

// runner is one use of `windlass run`.
type runner struct {
	*app
	flags          *genericclioptions.ConfigFlags
	params         []string
	local, verbose bool
}

func (a *app) runCommand() *cobra.Command {
	r := &runner{app: a}
	command := &cobra.Command{
		Use:     "run [--local] FILE...",
		Short:   "Run workflows and follow them to their end",
		Long:    runHelp,
		Example: "  windlass run --local examples/hello.yaml\n  windlass run -n ci release.yaml -p version=1.10",
		Args:    needFiles,
		RunE:    func(command *cobra.Command, paths []string) error { return r.run(command.Context(), paths) },
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.BoolVar(&r.local, "local", false, "Run on this machine, with no cluster")
	flags.StringArrayVarP(&r.params, "param", "p", nil, "Set a param of each run, as `name=value`; may be repeated")
	flags.BoolVarP(&r.verbose, "verbose", "v", false, verboseUsage)
	r.flags = addClusterFlags(flags)
	for _, choice := range []string{"kubeconfig", "context", "cluster", "server"} {
		command.MarkFlagsMutuallyExclusive("local", choice)
	}
	return command
}

func (r *runner) run(ctx context.Context, paths []string) error {
	params, err := submit.ParseParams(r.params)
	if err != nil {
		return exit{exitRefused, err}
	}
	objects, err := r.load(ctx, paths, params)
	if err != nil {
		return err
	}
	if r.local {
		return r.runLocally(ctx, objects)
	}
	target, err := r.connect(r.flags)
	if err != nil {
		return exit{exitUnavailable, err}
	}
	ctx, stop := untilInterrupted(ctx)
	defer stop()
	return r.execute(ctx, target, objects)
}

func (r *runner) runLocally(ctx context.Context, objects []manifest.Object) error {
	ctx, stop := untilInterrupted(ctx)
	defer stop()
	return r.withLocal(ctx, r.verbose, func(started *local.Cluster, kubeconfig string) error {
		namespace := *r.flags.Namespace
		target, err := r.dial(started.Config, cmp.Or(namespace, metav1.NamespaceDefault), namespace != "")
		if err != nil {
			return exit{exitUnavailable, err}
		}
		target.kubectl = []string{"--kubeconfig", kubeconfig}
		target.gateway = new(started.Gateway())
		return r.execute(ctx, target, objects)
	})
}

// load returns the objects to submit, with at least one run among them and no mistake.
func (r *runner) load(ctx context.Context, paths []string, params submit.Params) ([]manifest.Object, error) {
	objects, unreadable := manifest.Read(paths, r.In)
	for _, err := range unreadable {
		r.console.Error(err.Error())
	}
	if unreadable != nil {
		return nil, exit{code: exitRefused}
	}
	takesParams := params.Set(objects)
	if err := r.check(ctx, objects); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(objects, manifest.Object.Runs) {
		if len(params) > 0 && !takesParams {
			return nil, exit{exitRefused, errors.New("-p sets the params of a WorkflowRun, and a Stage has none: remove -p")}
		}
		return objects, nil
	}
	run, err := submit.ImpliedRun(objects)
	if err != nil {
		return nil, exit{exitRefused, err}
	}
	objects = append(objects, run)
	params.Set(objects)
	return objects, r.check(ctx, objects)
}

// check prints no warnings, since the cluster will give those that apply.
func (r *runner) check(ctx context.Context, objects []manifest.Object) error {
	report, err := lint.Check(ctx, objects)
	if err != nil {
		return exit{exitRefused, err}
	}
	if report.Checked == 0 {
		return exit{exitRefused, errors.New(lint.NothingOfOurs(objects))}
	}
	if r.local {
		for _, reference := range report.Unresolved {
			report.Mistakes = append(report.Mistakes, reference+", and local mode starts empty: give its file too")
		}
	}
	for _, mistake := range report.Mistakes {
		r.console.Error(mistake)
	}
	if slices.ContainsFunc(report.Mistakes, func(mistake string) bool { return strings.Contains(mistake, ": spec.params.") }) {
		r.console.Printf("A param can be set with -p name=value.")
	}
	if report.Mistakes != nil {
		return exit{code: exitRefused}
	}
	return nil
}

func (r *runner) execute(ctx context.Context, target cluster, objects []manifest.Object) error {
	submitter := submit.Submitter{
		Client: target.client, Namespace: target.namespace, Enforced: target.enforced, CreateNamespaces: r.local, Kubectl: target.kubectl,
	}
	started, err := submitter.Submit(ctx, objects)
	for _, run := range started {
		r.console.Printf("%s %s created in namespace %s", run.GetKind(), run.GetName(), run.GetNamespace())
	}
	results := make([]follow.Result, len(started))
	if err == nil {
		r.mentionTriggers(target, objects)
		err = r.followAll(ctx, target, started, results)
	}
	for i, run := range started {
		prefix := ""
		if len(started) > 1 {
			prefix = run.GetName() + "/"
		}
		err = errors.Join(err, target.loadOutputs(ctx, run.GetNamespace(), results[i].Outputs), writeOutputs(r.Out, prefix, results[i].Outputs, printers.IsTerminal(r.Out)))
	}
	if err == nil {
		return verdict(results)
	}
	return r.giveUp(ctx, target, err, started, results)
}

// mentionTriggers warns of the Workflows that will go on starting runs after this command.
func (r *runner) mentionTriggers(target cluster, objects []manifest.Object) {
	for _, object := range objects {
		if !r.local && slices.ContainsFunc(submit.SpecOf(object).Triggers, func(trigger v1alpha1.Trigger) bool { return !trigger.Suspend }) {
			r.console.Printf("Workflow %s has triggers, which start runs until it is deleted: %s",
				object.GetName(), target.kubectl.Delete(v1alpha1.KindWorkflow, object))
		}
	}
}

func (r *runner) followAll(ctx context.Context, target cluster, runs []manifest.Object, results []follow.Result) error {
	follower := follow.Follower{Client: target.client, OpenLog: target.openLog, Console: r.console, Kubectl: target.kubectl, Qualify: len(runs) > 1}
	group, ctx := errgroup.WithContext(ctx)
	for i, run := range runs {
		identity := metav1.ObjectMeta{Namespace: run.GetNamespace(), Name: run.GetName(), UID: run.GetUID(), Labels: run.GetLabels()}
		var subject client.Object = &v1alpha1.WorkflowRun{ObjectMeta: identity}
		if run.Is(v1alpha1.KindStage) {
			stage := &v1alpha1.Stage{ObjectMeta: identity}
			if workflow, found, _ := unstructured.NestedString(run.Object, "spec", "uses", "workflow"); found {
				stage.Spec.Uses = &v1alpha1.Uses{Workflow: workflow}
			}
			subject = stage
		}
		group.Go(func() (err error) {
			results[i], err = follower.Follow(ctx, subject)
			return err
		})
	}
	return group.Wait()
}

// giveUp says why the runs are no longer followed, and what becomes of them.
func (r *runner) giveUp(ctx context.Context, target cluster, cause error, started []manifest.Object, results []follow.Result) error {
	code := exitUnavailable
	switch _, refused := errors.AsType[submit.RefusedError](cause); {
	case ctx.Err() != nil:
		code = exitInterrupted
		r.console.Printf("Interrupted.")
	case refused:
		code = exitRefused
		fallthrough
	default:
		r.console.Error(cause.Error())
	}
	for i, run := range started {
		switch {
		case results[i].Phase.Ended():
		case r.local:
			r.console.Printf("%s %s is stopped, with local mode.", run.GetKind(), run.GetName())
		default:
			r.console.Printf("%s %s goes on in the cluster. To stop it: %s", run.GetKind(), run.GetName(), target.kubectl.Cancel(run.GetKind(), run))
		}
	}
	return exit{code: code}
}
