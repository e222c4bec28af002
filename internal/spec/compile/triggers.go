package compile

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/cron"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/httpcall"
)

// These limits keep a Workflow's status small, and its slots quick to compute.
const (
	maxTriggers  = 50
	maxSchedules = 50
	maxWebhooks  = 10
)

// checkTriggers checks a workflow's `triggers`, which are at path. params holds the shapes of the workflow's params.
func (c *checker) checkTriggers(spec *v1alpha1.WorkflowSpec, params map[string]*expr.Shape, path *field.Path) {
	if len(spec.Triggers) > maxTriggers {
		c.errs = append(c.errs, field.TooMany(path, len(spec.Triggers), maxTriggers))
		return
	}
	if len(spec.Triggers) > 0 && len(spec.Stages) == 0 {
		c.invalidf(path, "a workflow without stages cannot be run: add stages, or remove the triggers")
	}
	// A run does not evaluate the triggers' expressions, so their reads are kept apart from the workflow's.
	workflowReads := c.takeReads()
	defer func() { c.reads = workflowReads }()

	seen := nameSet{}
	webhookCount := 0
	for i := range spec.Triggers {
		trigger, triggerPath := &spec.Triggers[i], path.Index(i)
		c.checkDNSLabel(trigger.Name, triggerPath.Child("name"))
		c.checkUnique(seen, trigger.Name, triggerPath.Child("name"))
		scope := expr.ScopeShape(params, nil).Without("stages")
		if trigger.Webhook == nil {
			c.checkCron(trigger.Cron, triggerPath.Child("cron"))
		} else {
			scope = scope.WithEvent()
			webhookCount++
			c.checkWebhook(trigger, webhookCount, triggerPath)
		}
		c.checkTriggerParams(spec.Params, trigger, triggerPath.Child("params"), scope.Without("params"))
		c.checkTriggeredRun(trigger.Run, triggerPath.Child("run"), scope.Without("params"))

		unavailable := unavailableToTrigger(spec.Params, trigger.Params)
		c.checkCondition(trigger.When, triggerPath.Child("when"), scope)
		c.refuseReadsOf(triggerPath.Child("when"), unavailable...)
		c.checkConcurrency(trigger, triggerPath, scope)
		c.refuseReadsOf(triggerPath.Child("concurrencyKey"), unavailable...)
		c.checkHistoryLimit(trigger.History.Succeeded, triggerPath.Child("history", "succeeded"))
		c.checkHistoryLimit(trigger.History.Failed, triggerPath.Child("history", "failed"))
	}
}

// checkNoTriggers refuses triggers in a workflow that is written inside a run.
func (c *checker) checkNoTriggers(inline *v1alpha1.WorkflowSpec, path *field.Path) {
	if len(inline.Triggers) > 0 {
		c.errs = append(c.errs,
			field.Forbidden(path, "a run is one execution, and starts no others: put the triggers in a Workflow"))
	}
}

func (c *checker) checkCron(declared *v1alpha1.Cron, path *field.Path) {
	if declared == nil {
		c.required(path, `say when it fires, as in {schedules: ["0 6 * * *"]}, or give the trigger a webhook`)
		return
	}
	schedulesPath := path.Child("schedules")
	switch {
	case len(declared.Schedules) == 0:
		c.required(schedulesPath, `add at least one, such as "0 6 * * *" or "@daily"`)
	case len(declared.Schedules) > maxSchedules:
		c.errs = append(c.errs, field.TooMany(schedulesPath, len(declared.Schedules), maxSchedules))
	default:
		for i, text := range declared.Schedules {
			_, err := cron.ParseExpression(text)
			c.report(schedulesPath.Index(i), err)
		}
	}
	c.checkTimeZone(declared.TimeZone, path.Child("timeZone"))
	if declared.StartingDeadline == "" {
		return
	}
	// A run never starts at the exact moment of its slot, so a shorter deadline would miss every slot.
	deadline, err := declared.StartingDeadline.Parse()
	if err != nil || deadline < time.Second {
		c.invalidf(path.Child("startingDeadline"),
			"%q is not a length of time of 1s or more: write a number with a unit, such as 90s or 1h30m",
			names.Truncate(string(declared.StartingDeadline), maxNameLength))
	}
}

// checkWebhook checks the webhook trigger at path. ordinal is 1 for the workflow's first webhook trigger.
func (c *checker) checkWebhook(trigger *v1alpha1.Trigger, ordinal int, path *field.Path) {
	if trigger.Cron != nil {
		c.invalidf(path, "keep only one of cron and webhook: for both, add a second trigger")
	}
	if ordinal == maxWebhooks+1 {
		c.invalidf(path.Child("webhook"),
			"a workflow has at most %d webhook triggers: let one take several kinds of event", maxWebhooks)
	}
	secret, secretPath := trigger.Webhook.SecretKeyRef, path.Child("webhook", "secretKeyRef")
	if secret.Name == "" {
		c.required(secretPath.Child("name"), "name a Secret of this namespace")
	}
	c.checkObjectName(secret.Name, secretPath.Child("name"))
	c.report(secretPath.Child("key"), httpcall.CheckSecretKey(secret.Key))
}

// mayComeFromSender reports whether the sender of a delivery may control the value at a path. The run's labels and
// annotations count, because the trigger can compute them from the event.
func mayComeFromSender(read expr.Path) bool {
	return read.Overlaps("event") || read.Overlaps("run", "labels") || read.Overlaps("run", "annotations")
}

// checkTriggerParams checks the arguments that a trigger gives to its runs.
func (c *checker) checkTriggerParams(
	declared []v1alpha1.Param, trigger *v1alpha1.Trigger, path *field.Path, scope *expr.Shape,
) {
	checkArgument := func(param v1alpha1.Param, value v1alpha1.Value, valuePath *field.Path) {
		c.checkParamValue(param, value, valuePath, scope)
		// A sender who controlled an artifact could name any blob of the namespace, or have any of its Secrets sent to
		// any host.
		isWebhookArtifact := trigger.Webhook != nil && param.Type == v1alpha1.TypeArtifact
		if isWebhookArtifact && slices.ContainsFunc(c.reads, mayComeFromSender) {
			c.invalidf(valuePath, "an artifact cannot come from the event: "+
				"pass the revision or the key as a string param, and use that in a location")
		}
		c.refuseReadsOf(valuePath, runUIDPath)
	}
	c.checkArguments(newSignature("the workflow", declared), trigger.Params, path, checkArgument)
}

// checkTriggeredRun checks a trigger's `run` block, which holds the settings of the runs that it creates.
func (c *checker) checkTriggeredRun(run v1alpha1.TriggeredRun, path *field.Path, scope *expr.Shape) {
	c.checkObjectName(run.ServiceAccountName, path.Child("serviceAccountName"))
	c.checkExecutionTarget(run.Execution, path.Child("execution"))
	c.checkRunMetadata(run.Labels, path.Child("labels"), scope, checkRunLabelValue)
	c.checkRunMetadata(run.Annotations, path.Child("annotations"), scope, nil)
	if apivalidation.ValidateAnnotationsSize(run.Annotations) != nil {
		c.invalidf(path.Child("annotations"), "they are over the limit of 256 KiB: shorten them")
	}
}

// checkRunMetadata checks the labels or the annotations of a trigger's runs. checkLiteral, which may be nil, validates
// each value that has no expressions.
func (c *checker) checkRunMetadata(
	entries map[string]string, path *field.Path, scope *expr.Shape, checkLiteral func(string) error,
) {
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		entryPath := path.Key(shorten(key))
		c.report(entryPath, checkRunMetadataKey(key))
		c.checkText(entries[key], entryPath, scope, checkLiteral)
		c.refuseReadsOf(entryPath, runUIDPath, expr.Path{"run", "labels"}, expr.Path{"run", "annotations"})
	}
}

func checkRunMetadataKey(key string) error {
	switch {
	case strings.HasPrefix(key, v1alpha1.GroupVersion.Group+"/"):
		return errors.New("keys under windlass.dev/ are reserved: use a prefix of your own")
	case validation.IsQualifiedName(key) != nil:
		return errors.New("it is not a valid key: use up to 63 letters, digits, dashes, _ and dots, " +
			"after an optional prefix such as example.com/")
	}
	return nil
}

func checkRunLabelValue(value string) error {
	if validation.IsValidLabelValue(value) != nil {
		return fmt.Errorf("%q cannot be a label's value: use up to 63 letters, digits, dashes, _ and dots, "+
			"with a letter or digit at each end", shorten(value))
	}
	return nil
}

func (c *checker) checkConcurrency(trigger *v1alpha1.Trigger, path *field.Path, scope *expr.Shape) {
	checkOneOf(c, trigger.Concurrency, path.Child("concurrency"),
		v1alpha1.ConcurrencyAllow, v1alpha1.ConcurrencyForbid, v1alpha1.ConcurrencyReplace, v1alpha1.ConcurrencyQueue)
	allowsAllRuns := trigger.Concurrency == "" || trigger.Concurrency == v1alpha1.ConcurrencyAllow
	if trigger.ConcurrencyKey != "" && allowsAllRuns {
		c.invalidf(path.Child("concurrencyKey"),
			"it has no effect while all runs are allowed: set concurrency to Forbid, Replace or Queue")
	}
	c.checkText(trigger.ConcurrencyKey, path.Child("concurrencyKey"), scope, nil)
}

func (c *checker) checkHistoryLimit(limit *int32, path *field.Path) {
	if limit != nil && *limit < 0 {
		c.invalidf(path, "%d is not a number of runs: use 0 or more", *limit)
	}
}

var runUIDPath = expr.Path{"run", "uid"}

// unavailableToTrigger returns the paths that have no value until the run exists: its UID, and each param that the run
// will read from a ConfigMap.
func unavailableToTrigger(declared []v1alpha1.Param, arguments v1alpha1.Values) []expr.Path {
	unavailable := []expr.Path{runUIDPath}
	for _, param := range declared {
		if _, hasArgument := arguments[param.Name]; !hasArgument && param.ValueFrom != nil {
			unavailable = append(unavailable, expr.Path{"params", param.Name})
		}
	}
	return unavailable
}

// refuseReadsOf takes the reads of the field that has just been checked, and refuses any of an unavailable value.
func (c *checker) refuseReadsOf(path *field.Path, unavailable ...expr.Path) {
	reads := c.takeReads()
	for _, prefix := range unavailable {
		hasPrefix := func(read expr.Path) bool {
			return len(read) >= len(prefix) && slices.Equal(read[:len(prefix)], prefix)
		}
		if slices.ContainsFunc(reads, hasPrefix) {
			c.invalidf(path, "%s is not known until the run exists: read it in a stage instead", prefix)
		}
	}
}
