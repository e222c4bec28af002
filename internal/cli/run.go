package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/cli/follow"
	"windlass.dev/windlass/internal/cli/manifest"
	"windlass.dev/windlass/internal/cli/submit"
	"windlass.dev/windlass/internal/local"
	"windlass.dev/windlass/internal/view/runtree"
)

const runHelp = `Lint files and folders, or standard input for -, create what they hold, and follow each
WorkflowRun and Stage to its end. If they hold neither, a run is started of the one Workflow that
has stages and that no other uses. --workflow chooses another, or one that is in the cluster.

Without --apply, nothing that exists is changed and no trigger is switched on. The run then uses
the files' versions of the Workflows, and the cluster keeps its own.

Progress and logs go to standard error, and the run's outputs to standard output.

` + exitHelp

// runner is one use of `windlass run`.
type runner struct {
	*app
	params          paramFlags
	how             following
	output          *format
	workflow        string
	labels, targets []string
	local, verbose  bool
	apply           bool
}

func (a *app) runCommand() *cobra.Command {
	r := &runner{app: a}
	command := &cobra.Command{
		Use:     "run [FILE...] [--workflow NAME]",
		Aliases: []string{"submit"},
		Short:   "Run workflows and follow them to their end",
		Long:    runHelp,
		Example: "  windlass run --local examples/hello.yaml\n  windlass run -n ci release.yaml -p version=1.10\n  windlass run -w nightly --target test --detach",
		Args:    r.checkUsage,
		RunE:    r.run,
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVarP(&r.workflow, "workflow", "w", "", "Run the Workflow of this `name`, from the files or else from the cluster")
	r.params.addFlags(flags)
	flags.StringSliceVarP(&r.targets, "target", "t", nil, "Run only these `stages`, what they need, and finally")
	flags.StringArrayVarP(&r.labels, "label", "l", nil, "Label the run, as `name=value`; may be repeated")
	flags.BoolVar(&r.apply, "apply", false, "Also change objects that exist, and store Workflows that have triggers")
	r.how.addFlags(flags, true)
	r.output = addFormat(command, objectFormats...)
	flags.BoolVar(&r.local, "local", false, "Run on this machine, with no cluster")
	flags.BoolVarP(&r.verbose, "verbose", "v", false, verboseUsage)
	complete(command, "workflow", a.offer(workflowNames))
	return command
}

func (r *runner) checkUsage(command *cobra.Command, paths []string) error {
	for _, flag := range []string{"kubeconfig", "context", "cluster", "server", "detach"} {
		if r.local && command.Flags().Changed(flag) {
			return fmt.Errorf("--local makes a cluster of its own, which ends with the command: leave out --%s", flag)
		}
	}
	switch {
	case r.output.chosen != "" && !r.how.detach:
		return errors.New("--output prints the run as it is created: add --detach")
	case slices.Contains(paths, "-") && slices.Contains(r.params.files, "-"):
		return errors.New("standard input cannot hold both the workflow and the params: put one of them in a file")
	case len(paths) == 0 && r.workflow == "":
		return errors.New("name at least one file or folder, or - for standard input, or a Workflow of the cluster with --workflow")
	case len(paths) == 0 && r.local:
		return errors.New("local mode starts empty: give the Workflow's file")
	}
	return nil
}

func (r *runner) run(command *cobra.Command, paths []string) error {
	params, err := r.params.read(r.In)
	if err != nil {
		return err
	}
	settings := submit.Settings{Params: params, Targets: r.targets}
	if settings.Labels, err = submit.ParsePairs("--label", r.labels); err != nil {
		return exit{exitRefused, err}
	}
	objects, err := r.read(paths)
	if err != nil {
		return err
	}
	stored := r.workflow != "" && !r.local && !slices.ContainsFunc(manifest.Workflows(objects), r.chosen)
	if !stored {
		if objects, err = r.prepare(command.Context(), objects, settings); err != nil {
			return err
		}
	}
	if r.local {
		return r.runLocally(command.Context(), objects)
	}
	return r.onCluster(func(ctx context.Context, c *cluster, _ []string) (err error) {
		if stored {
			if objects, err = r.prepareStored(ctx, c, objects, settings); err != nil {
				return err
			}
		}
		return r.execute(ctx, c, objects)
	})(command, paths)
}

func (r *runner) chosen(workflow manifest.Object) bool { return workflow.GetName() == r.workflow }

func (r *runner) read(paths []string) ([]manifest.Object, error) {
	objects, unreadable := manifest.Read(paths, r.In)
	for _, err := range unreadable {
		r.console.Error(err.Error())
	}
	if len(paths) == 1 && errors.Is(errors.Join(unreadable...), fs.ErrNotExist) && !strings.ContainsAny(paths[0], "./") {
		r.console.Printf("To run a Workflow that is in the cluster, write --workflow %s.", paths[0])
	}
	if unreadable != nil {
		return nil, exit{code: exitRefused}
	}
	for _, object := range objects {
		submit.StripClusterMetadata(object)
	}
	if r.workflow != "" {
		for _, object := range objects {
			if object.IsRunOrStage() {
				r.console.Warn(fmt.Sprintf("%s is left out, since --workflow starts a run of its own", object))
			}
		}
		objects = slices.DeleteFunc(objects, manifest.Object.IsRunOrStage)
	}
	return objects, nil
}

func (r *runner) runLocally(ctx context.Context, objects []manifest.Object) error {
	ctx, stop := untilInterrupted(ctx)
	defer stop()
	return r.withLocal(ctx, r.verbose, func(started *local.Cluster, kubeconfig string) error {
		namespace := *r.flags.Namespace
		c, err := r.dial(started.Config, cmp.Or(namespace, metav1.NamespaceDefault), namespace != "")
		if err != nil {
			return exit{exitUnavailable, err}
		}
		c.hints.Flags, c.fleeting = []string{"--kubeconfig", kubeconfig}, true
		return r.execute(ctx, c, objects)
	})
}

// prepare returns the objects to submit, with at least one run among them and no mistake.
func (r *runner) prepare(ctx context.Context, objects []manifest.Object, settings submit.Settings) ([]manifest.Object, error) {
	takesSettings := settings.Apply(objects)
	if err := r.check(ctx, objects); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(objects, manifest.Object.IsRunOrStage) {
		if len(settings.Params)+len(settings.Targets) > 0 && !takesSettings {
			return nil, exit{exitRefused, errors.New("a WorkflowRun has params and targets, and a Stage has none: leave them out")}
		}
		return objects, nil
	}
	run, err := submit.ImpliedRun(objects, r.workflow)
	if err != nil {
		return nil, exit{exitRefused, err}
	}
	objects = append(objects, run)
	settings.Apply(objects)
	return objects, r.check(ctx, objects)
}

// prepareStored adds a run of a Workflow that is in the cluster, whose admission checks the params.
func (r *runner) prepareStored(ctx context.Context, c *cluster, objects []manifest.Object, settings submit.Settings) ([]manifest.Object, error) {
	workflow, err := runtree.FindWorkflow(ctx, c.client, c.namespace, r.workflow)
	if err != nil {
		return nil, err
	}
	objects = append(objects, submit.RunOf(workflow, "--workflow"))
	settings.Apply(objects)
	return objects, r.check(ctx, objects)
}

// check prints no warnings, since the cluster will give those that apply.
func (r *runner) check(ctx context.Context, objects []manifest.Object) error {
	report, err := manifest.Lint(ctx, objects)
	if err != nil {
		return exit{exitRefused, err}
	}
	if report.Checked == 0 {
		return exit{exitRefused, errors.New(manifest.ExplainNoWindlassObjects(objects))}
	}
	var refused, ofParams bool
	for _, finding := range report.Findings {
		switch {
		case finding.Severity == manifest.SeverityError:
			r.console.Error(finding.String())
		case r.local:
			r.console.Error(finding.String() + ", and local mode starts empty: give its file too")
		default:
			continue
		}
		refused, ofParams = true, ofParams || strings.HasPrefix(finding.Field, "spec.params.")
	}
	if ofParams {
		r.console.Printf("A param can be set with -p name=value.")
	}
	if refused {
		return exit{code: exitRefused}
	}
	return nil
}

func (r *runner) execute(ctx context.Context, c *cluster, objects []manifest.Object) error {
	submitter := submit.Submitter{
		Client: c.client, Namespace: c.namespace, EnforceNamespace: c.enforced, CreateNamespaces: c.fleeting,
		Apply: r.apply, Hints: c.hints, Note: func(note string) { r.console.Printf("%s", note) },
	}
	started, err := submitter.Submit(ctx, objects)
	subjects := make([]client.Object, len(started))
	for i, run := range started {
		r.console.Printf("%s %s created in namespace %s", run.GetKind(), run.GetName(), run.GetNamespace())
		if subjects[i] = new(v1alpha1.WorkflowRun); run.Is(v1alpha1.KindStage) {
			subjects[i] = new(v1alpha1.Stage)
		}
		raw, _ := run.MarshalJSON() // it has just been read from JSON
		err = errors.Join(err, json.Unmarshal(raw, subjects[i]))
	}
	if err != nil {
		return r.giveUp(ctx, c, err, subjects, make([]follow.Result, len(subjects)))
	}
	for _, object := range objects {
		if r.apply && !c.fleeting && submit.HasActiveTriggers(object) {
			r.console.Printf("Workflow %s has triggers, which start runs until it is deleted: %s", object.GetName(), c.hints.Delete(v1alpha1.KindWorkflow, object))
		}
	}
	if r.output.forPrograms() {
		return printObjects(r.Out, r.output, subjects)
	}
	return r.follow(ctx, c, r.how, subjects...)
}
