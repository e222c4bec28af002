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

// These keep a Workflow's status, and the work of finding its slots, small.
const (
	maxTriggers  = 50
	maxSchedules = 50
	maxWebhooks  = 10
)

// checkTriggers checks the triggers, which are at path. What they read is no concern of a run, so it is not kept.
func (c *checker) checkTriggers(spec *v1alpha1.WorkflowSpec, params map[string]*expr.Shape, path *field.Path) {
	if len(spec.Triggers) > maxTriggers {
		c.errs = append(c.errs, field.TooMany(path, len(spec.Triggers), maxTriggers))
		return
	}
	if len(spec.Triggers) > 0 && len(spec.Stages) == 0 {
		c.invalidf(path, "a workflow without stages cannot be run: add stages, or remove the triggers")
	}
	earlier := c.takeReads()
	defer func() { c.reads = earlier }()
	seen, webhooks := nameSet{}, 0
	for i := range spec.Triggers {
		trigger, at := &spec.Triggers[i], path.Index(i)
		c.checkDNSLabel(trigger.Name, at.Child("name"))
		c.checkUnique(seen, trigger.Name, at.Child("name"))
		scope := expr.ScopeShape(params, nil).Without("stages")
		if trigger.Webhook == nil {
			c.checkCron(trigger.Cron, at.Child("cron"))
		} else {
			scope, webhooks = scope.WithEvent(), webhooks+1
			c.checkWebhook(trigger, webhooks, at)
		}
		c.checkTriggerParams(spec.Params, trigger, at.Child("params"), scope.Without("params"))
		c.checkTriggeredRun(trigger.Run, at.Child("run"), scope.Without("params"))

		unknown := unknownToTrigger(spec.Params, trigger.Params)
		c.checkCondition(trigger.When, at.Child("when"), scope)
		c.refuseUnknownReads(at.Child("when"), unknown...)
		c.checkConcurrency(trigger, at, scope)
		c.refuseUnknownReads(at.Child("concurrencyKey"), unknown...)
		c.checkHistoryLimit(trigger.History.Succeeded, at.Child("history", "succeeded"))
		c.checkHistoryLimit(trigger.History.Failed, at.Child("history", "failed"))
	}
}

func (c *checker) checkNoTriggers(inline *v1alpha1.WorkflowSpec, path *field.Path) {
	if len(inline.Triggers) > 0 {
		c.errs = append(c.errs, field.Forbidden(path, "a run is one execution, and starts no others: put the triggers in a Workflow"))
	}
}

func (c *checker) checkCron(declared *v1alpha1.Cron, path *field.Path) {
	if declared == nil {
		c.required(path, `say when it fires, as in {schedules: ["0 6 * * *"]}, or give the trigger a webhook`)
		return
	}
	switch at := path.Child("schedules"); {
	case len(declared.Schedules) == 0:
		c.required(at, `add at least one, such as "0 6 * * *" or "@daily"`)
	case len(declared.Schedules) > maxSchedules:
		c.errs = append(c.errs, field.TooMany(at, len(declared.Schedules), maxSchedules))
	default:
		for i, text := range declared.Schedules {
			_, err := cron.ParseExpression(text)
			c.report(at.Index(i), err)
		}
	}
	_, err := cron.LoadZone(declared.TimeZone)
	c.report(path.Child("timeZone"), err)
	// No run starts at the very moment of its slot.
	if deadline, err := time.ParseDuration(string(declared.StartingDeadline)); declared.StartingDeadline != "" && (err != nil || deadline < time.Second) {
		c.invalidf(path.Child("startingDeadline"), "%q is not a length of time of 1s or more: write a number with a unit, such as 90s or 1h30m",
			names.Truncate(string(declared.StartingDeadline), maxNameLength))
	}
}

// checkWebhook checks the trigger at path, which is the count-th to have one.
func (c *checker) checkWebhook(trigger *v1alpha1.Trigger, count int, path *field.Path) {
	if trigger.Cron != nil {
		c.invalidf(path, "keep only one of cron and webhook: for both, add a second trigger")
	}
	if count == maxWebhooks+1 {
		c.invalidf(path.Child("webhook"), "a workflow has at most %d webhook triggers: let one take several kinds of event", maxWebhooks)
	}
	key, at := trigger.Webhook.SecretKeyRef, path.Child("webhook", "secretKeyRef")
	if key.Name == "" {
		c.required(at.Child("name"), "name a Secret of this namespace")
	}
	c.checkObjectName(key.Name, at.Child("name"))
	c.report(at.Child("key"), httpcall.CheckSecretKey(key.Key))
}

// mayComeFromSender reports whether a read may give what the sender of a delivery has written.
func mayComeFromSender(read expr.Path) bool {
	return read.Overlaps("event") || read.Overlaps("run", "labels") || read.Overlaps("run", "annotations")
}

func (c *checker) checkTriggerParams(declared []v1alpha1.Param, trigger *v1alpha1.Trigger, path *field.Path, scope *expr.Shape) {
	c.checkArguments("the workflow", newSignature(declared), trigger.Params, path, func(param v1alpha1.Param, value v1alpha1.Value, at *field.Path) {
		c.checkParamValue(param, value, at, scope)
		// A sender could otherwise name any blob of the namespace, or have any of its Secrets sent to any host.
		if trigger.Webhook != nil && param.Type == v1alpha1.TypeArtifact && slices.ContainsFunc(c.reads, mayComeFromSender) {
			c.invalidf(at, "an artifact cannot come from the event: pass the revision or the key as a string param, and use that in a location")
		}
		c.refuseUnknownReads(at, runUID)
	})
}

func (c *checker) checkTriggeredRun(run v1alpha1.TriggeredRun, path *field.Path, scope *expr.Shape) {
	c.checkObjectName(run.ServiceAccountName, path.Child("serviceAccountName"))
	c.checkExecutionTarget(run.Execution, path.Child("execution"))
	c.checkRunMetadata(run.Labels, path.Child("labels"), scope, func(value string) error {
		if validation.IsValidLabelValue(value) != nil {
			return fmt.Errorf("%q cannot be a label's value: use up to 63 letters, digits, dashes, _ and dots, with a letter or digit at each end",
				names.Truncate(value, 2*maxNameLength))
		}
		return nil
	})
	c.checkRunMetadata(run.Annotations, path.Child("annotations"), scope, nil)
	if apivalidation.ValidateAnnotationsSize(run.Annotations) != nil {
		c.invalidf(path.Child("annotations"), "they are over the limit of 256 KiB: shorten them")
	}
}

func (c *checker) checkRunMetadata(entries map[string]string, path *field.Path, scope *expr.Shape, literal func(string) error) {
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		at := path.Key(names.Truncate(key, 2*maxNameLength))
		c.report(at, checkRunMetadataKey(key))
		c.checkText(entries[key], at, scope, literal)
		c.refuseUnknownReads(at, runUID, expr.Path{"run", "labels"}, expr.Path{"run", "annotations"})
	}
}

func checkRunMetadataKey(key string) error {
	switch {
	case strings.HasPrefix(key, v1alpha1.GroupVersion.Group+"/"):
		return errors.New("keys under windlass.dev/ are reserved: use a prefix of your own")
	case validation.IsQualifiedName(key) != nil:
		return errors.New("it is not a valid key: use up to 63 letters, digits, dashes, _ and dots, after an optional prefix such as example.com/")
	}
	return nil
}

func (c *checker) checkConcurrency(trigger *v1alpha1.Trigger, path *field.Path, scope *expr.Shape) {
	checkOneOf(c, trigger.Concurrency, path.Child("concurrency"),
		v1alpha1.ConcurrencyAllow, v1alpha1.ConcurrencyForbid, v1alpha1.ConcurrencyReplace, v1alpha1.ConcurrencyQueue)
	if trigger.ConcurrencyKey != "" && (trigger.Concurrency == "" || trigger.Concurrency == v1alpha1.ConcurrencyAllow) {
		c.invalidf(path.Child("concurrencyKey"), "it has no effect while all runs are allowed: set concurrency to Forbid, Replace or Queue")
	}
	c.checkText(trigger.ConcurrencyKey, path.Child("concurrencyKey"), scope, nil)
}

func (c *checker) checkHistoryLimit(limit *int32, path *field.Path) {
	if limit != nil && *limit < 0 {
		c.invalidf(path, "%d is not a number of runs: use 0 or more", *limit)
	}
}

var runUID = expr.Path{"run", "uid"}

// unknownToTrigger lists what has no value until the run has started.
func unknownToTrigger(declared []v1alpha1.Param, given v1alpha1.Values) []expr.Path {
	unknown := []expr.Path{runUID}
	for _, param := range declared {
		if _, found := given[param.Name]; !found && param.ValueFrom != nil {
			unknown = append(unknown, expr.Path{"params", param.Name})
		}
	}
	return unknown
}

// refuseUnknownReads takes the reads of the field just checked, and refuses those of the unknown values.
func (c *checker) refuseUnknownReads(path *field.Path, unknown ...expr.Path) {
	reads := c.takeReads()
	for _, value := range unknown {
		if slices.ContainsFunc(reads, func(read expr.Path) bool { return len(read) >= len(value) && slices.Equal(read[:len(value)], value) }) {
			c.invalidf(path, "%s is not known until the run exists: read it in a stage instead", value)
		}
	}
}
