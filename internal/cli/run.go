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

const runHelp = `Run a workflow, and show its progress and logs until it ends.

Each FILE is a YAML or JSON file, a folder of such files, or - for standard input. The command
checks the files, creates their objects, and follows each WorkflowRun and Stage among them. If
there is none, it starts a run of the one Workflow that has stages and that no other Workflow
uses. Use --workflow to choose a Workflow by name, from the files or from the cluster.

Without --apply, the command changes nothing that already exists and turns on no trigger. The run
follows the Workflows as the files have them, and the cluster keeps its own versions.

Progress and logs go to standard error. The run's outputs go to standard output, as name=value.

` + exitCodesHelp

const runExample = `  # Run a workflow on this machine, without a cluster
  windlass run --local examples/hello.yaml

  # Run it in the namespace ci, with a param
  windlass run -n ci release.yaml -p version=1.10

  # Run one stage of a Workflow that is in the cluster, and return at once
  windlass run -w nightly --target test --detach`

// runOptions holds the flags of `windlass run`.
type runOptions struct {
	*app
	workflow string
	params   paramFlags
	targets  []string
	labels   []string
	apply    bool
	follow   followOptions
	output   *outputFormat
	local    bool
	verbose  bool
}

func (a *app) runCommand() *cobra.Command {
	o := &runOptions{app: a}
	command := &cobra.Command{
		Use:     "run [FILE...] [--workflow NAME]",
		Aliases: []string{"submit"},
		Short:   "Run a workflow and follow it to its end",
		Long:    runHelp,
		Example: runExample,
		Args:    o.validateArgs,
		RunE:    o.run,
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVarP(&o.workflow, "workflow", "w", "",
		"Run the Workflow with this `name`. It is looked up in the files first, and then in the cluster")
	o.params.addFlags(flags)
	flags.StringSliceVarP(&o.targets, "target", "t", nil,
		"Run only these `stages`, the stages that they need, and the finally stages")
	flags.StringArrayVarP(&o.labels, "label", "l", nil, "Add a label to the run, as `name=value`. Can be repeated")
	flags.BoolVar(&o.apply, "apply", false, "Also update objects that exist, and store Workflows that have triggers")
	o.follow.addFlagsForNewRun(flags)
	o.output = addOutputFlag(command, objectFormats...)
	flags.BoolVar(&o.local, "local", false, "Run on this machine, without a cluster. Images are ignored")
	flags.BoolVarP(&o.verbose, "verbose", "v", false, verboseUsage)
	registerFlagCompletion(command, "workflow", a.completeFromCluster(workflowNames))
	return command
}

func (o *runOptions) validateArgs(command *cobra.Command, paths []string) error {
	for _, flag := range []string{"kubeconfig", "context", "cluster", "server", "detach"} {
		if o.local && command.Flags().Changed(flag) {
			return fmt.Errorf("--local makes a cluster of its own, which ends with the command: leave out --%s", flag)
		}
	}
	switch {
	case o.output.value != "" && !o.follow.detach:
		return errors.New("--output prints the run as it is created: add --detach")
	case slices.Contains(paths, "-") && slices.Contains(o.params.files, "-"):
		return errors.New("standard input cannot hold both the workflow and the params: put one of them in a file")
	case len(paths) == 0 && o.workflow == "":
		return errors.New(
			"name at least one file or folder, or - for standard input, or a Workflow of the cluster with --workflow")
	case len(paths) == 0 && o.local:
		return errors.New("local mode starts empty: give the Workflow's file")
	}
	return nil
}

// run finds every mistake that it can before it connects to a cluster or starts local mode.
func (o *runOptions) run(command *cobra.Command, paths []string) error {
	settings, err := o.readSettings()
	if err != nil {
		return exitError{exitRefused, err}
	}
	objects, err := o.readObjects(paths)
	if err != nil {
		return err
	}
	if o.isWorkflowInCluster(objects) {
		return o.withCluster(func(ctx context.Context, c *cluster, _ []string) error {
			return o.runStoredWorkflow(ctx, c, objects, settings)
		})(command, paths)
	}
	objects, err = o.prepareObjects(command.Context(), objects, settings)
	if err != nil {
		return err
	}
	if o.local {
		return o.runLocally(command.Context(), objects)
	}
	return o.withCluster(func(ctx context.Context, c *cluster, _ []string) error {
		return o.submitAndFollow(ctx, c, objects)
	})(command, paths)
}

func (o *runOptions) readSettings() (submit.Settings, error) {
	params, err := o.params.read(o.In)
	if err != nil {
		return submit.Settings{}, err
	}
	labels, err := parsePairs("--label", o.labels)
	if err != nil {
		return submit.Settings{}, err
	}
	return submit.Settings{Params: params, Labels: labels, Targets: o.targets}, nil
}

func (o *runOptions) readObjects(paths []string) ([]manifest.Object, error) {
	objects, readErrs := manifest.Read(paths, o.In)
	if readErrs != nil {
		for _, err := range readErrs {
			o.stderr.Error(err.Error())
		}
		mayBeWorkflowName := len(paths) == 1 && !strings.ContainsAny(paths[0], "./")
		if mayBeWorkflowName && errors.Is(errors.Join(readErrs...), fs.ErrNotExist) {
			o.stderr.Printf("To run a Workflow that is in the cluster, write --workflow %s.", paths[0])
		}
		return nil, exitError{code: exitRefused}
	}
	for _, object := range objects {
		submit.StripClusterMetadata(object)
	}
	if o.workflow == "" {
		return objects, nil
	}
	for _, object := range objects {
		if object.IsRunOrStage() {
			o.stderr.Warn(fmt.Sprintf("%s is left out, since --workflow starts a run of its own", object))
		}
	}
	return slices.DeleteFunc(objects, manifest.Object.IsRunOrStage), nil
}

// isWorkflowInCluster reports whether --workflow names a Workflow that the files do not have.
func (o *runOptions) isWorkflowInCluster(objects []manifest.Object) bool {
	isInFiles := slices.ContainsFunc(manifest.Workflows(objects), func(workflow manifest.Object) bool {
		return workflow.GetName() == o.workflow
	})
	return o.workflow != "" && !o.local && !isInFiles
}

// prepareObjects applies the settings and lints the objects. If there is no run among them, it adds one.
func (o *runOptions) prepareObjects(
	ctx context.Context, objects []manifest.Object, settings submit.Settings,
) ([]manifest.Object, error) {
	settings.Apply(objects)
	if err := o.lint(ctx, objects); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(objects, manifest.Object.IsRunOrStage) {
		hasRun := slices.ContainsFunc(objects, func(object manifest.Object) bool {
			return object.Is(v1alpha1.KindWorkflowRun)
		})
		if !hasRun && len(settings.Params)+len(settings.Targets) > 0 {
			err := errors.New("a WorkflowRun has params and targets, and a Stage has none: leave them out")
			return nil, exitError{exitRefused, err}
		}
		return objects, nil
	}
	run, err := submit.ImpliedRun(objects, o.workflow)
	if err != nil {
		return nil, exitError{exitRefused, err}
	}
	objects = append(objects, run)
	settings.Apply(objects)
	return objects, o.lint(ctx, objects)
}

// lint prints the mistakes in the objects. It skips warnings, because the cluster gives those that apply. In local mode
// a warning about a missing Workflow is a mistake too.
func (o *runOptions) lint(ctx context.Context, objects []manifest.Object) error {
	report, err := manifest.Lint(ctx, objects)
	if err != nil {
		return exitError{exitRefused, err}
	}
	if report.Checked == 0 {
		return exitError{exitRefused, errors.New(manifest.ExplainNoWindlassObjects(objects))}
	}
	var hasMistakes, hasParamMistakes bool
	for _, finding := range report.Findings {
		switch {
		case finding.Severity == manifest.SeverityError:
			o.stderr.Error(finding.String())
		case o.local:
			o.stderr.Error(finding.String() + ", and local mode starts empty: give its file too")
		default:
			continue
		}
		hasMistakes = true
		if strings.HasPrefix(finding.Field, "spec.params.") {
			hasParamMistakes = true
		}
	}
	if hasParamMistakes {
		o.stderr.Printf("A param can be set with -p name=value.")
	}
	if hasMistakes {
		return exitError{code: exitRefused}
	}
	return nil
}

// runStoredWorkflow runs a Workflow that is in the cluster. The cluster's admission webhook checks the params.
func (o *runOptions) runStoredWorkflow(
	ctx context.Context, c *cluster, objects []manifest.Object, settings submit.Settings,
) error {
	workflow, err := runtree.FindWorkflow(ctx, c.client, c.namespace, o.workflow)
	if err != nil {
		return err
	}
	objects = append(objects, submit.RunOf(workflow, "--workflow"))
	settings.Apply(objects)
	if err := o.lint(ctx, objects); err != nil {
		return err
	}
	return o.submitAndFollow(ctx, c, objects)
}

func (o *runOptions) runLocally(ctx context.Context, objects []manifest.Object) error {
	ctx, stop := withInterrupt(ctx)
	defer stop()
	return o.withLocalMode(ctx, o.verbose, func(localCluster *local.Cluster, kubeconfigPath string) error {
		namespace := *o.kubeFlags.Namespace
		c, err := o.connectWithConfig(localCluster.Config, cmp.Or(namespace, metav1.NamespaceDefault), namespace != "")
		if err != nil {
			return exitError{exitUnavailable, err}
		}
		c.hints.Flags = []string{"--kubeconfig", kubeconfigPath}
		c.isTemporary = true
		return o.submitAndFollow(ctx, c, objects)
	})
}

func (o *runOptions) submitAndFollow(ctx context.Context, c *cluster, objects []manifest.Object) error {
	submitter := submit.Submitter{
		Client:           c.client,
		Namespace:        c.namespace,
		EnforceNamespace: c.isNamespaceExplicit,
		CreateNamespaces: c.isTemporary,
		Apply:            o.apply,
		Hints:            c.hints,
		Note:             func(note string) { o.stderr.Printf("%s", note) },
	}
	started, err := submitter.Submit(ctx, objects)
	var subjects []client.Object
	for _, object := range started {
		o.stderr.Printf("%s %s created in namespace %s", object.GetKind(), object.GetName(), object.GetNamespace())
		subject, decodeErr := decodeRunOrStage(object)
		subjects = append(subjects, subject)
		err = errors.Join(err, decodeErr)
	}
	if err != nil {
		return o.stopFollowing(ctx, c, err, subjects, make([]follow.Result, len(subjects)))
	}
	for _, object := range objects {
		if o.apply && !c.isTemporary && submit.HasActiveTriggers(object) {
			o.stderr.Printf("Workflow %s has triggers, which start runs until it is deleted: %s",
				object.GetName(), c.hints.Delete(v1alpha1.KindWorkflow, object))
		}
	}
	if o.output.isMachineReadable() {
		return printObjects(o.Out, o.output, subjects)
	}
	return o.followToEnd(ctx, c, o.follow, subjects...)
}

// decodeRunOrStage converts an object that the API server has returned to its Go type.
func decodeRunOrStage(object manifest.Object) (client.Object, error) {
	var typed client.Object = &v1alpha1.WorkflowRun{}
	if object.Is(v1alpha1.KindStage) {
		typed = &v1alpha1.Stage{}
	}
	raw, _ := object.MarshalJSON() // It has just been read from JSON.
	if err := json.Unmarshal(raw, typed); err != nil {
		return typed, fmt.Errorf("decoding %s: %w", object.Title(), err)
	}
	return typed, nil
}
