package convert

import (
	"cmp"
	"strings"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/convert/source"
)

// convertTrigger converts the fields of a CronWorkflow that surround its workflowSpec.
func (o *inputObject) convertTrigger() v1alpha1.Trigger {
	spec := o.document.Get("spec")
	trigger := v1alpha1.Trigger{
		Name:        "schedule",
		Suspend:     spec.Get("suspend").Bool(),
		Run:         o.convertRunSettings(),
		Cron:        o.convertSchedule(spec),
		Concurrency: v1alpha1.ConcurrencyPolicy(spec.Get("concurrencyPolicy").Text()),
	}
	if trigger.Concurrency == v1alpha1.ConcurrencyReplace {
		o.log.Warnf(spec.Get("concurrencyPolicy"),
			"a run that is replaced is stopped and not terminated, so its exit handler runs")
	}

	trigger.History.Failed = new(int32(1)) // This is Argo's default.
	decode(o.log, spec.Get("successfulJobsHistoryLimit"), nil, &trigger.History.Succeeded)
	decode(o.log, spec.Get("failedJobsHistoryLimit"), nil, &trigger.History.Failed)

	metadata := spec.Get("workflowMetadata")
	trigger.Run.Labels = mergeMaps(trigger.Run.Labels, readStringMap(metadata.Get("labels")))
	trigger.Run.Annotations = mergeMaps(trigger.Run.Annotations, readStringMap(metadata.Get("annotations")))

	trigger.When = toCondition(scope{inputObject: o, inSchedule: true}.whenCondition(spec.Get("when")))
	o.log.Errorf(spec.Get("stopStrategy").MarkRead(), "a trigger does not count its runs, so it cannot stop itself: "+
		"remove this, and suspend it when it has done its work")
	return trigger
}

func (o *inputObject) convertSchedule(spec *source.Node) *v1alpha1.Cron {
	// Without startingDeadlineSeconds, Argo does not run a missed slot later. A short deadline has the same effect.
	cron := &v1alpha1.Cron{TimeZone: spec.Get("timezone").Text(), StartingDeadline: "30s"}
	for _, schedule := range oneAndMany(spec, "schedule", "schedules") {
		cron.Schedules = append(cron.Schedules, strings.ReplaceAll(schedule.Text(), "?", "*"))
	}
	if cron.TimeZone == "" {
		o.log.Warnf(cmp.Or(spec.Get("schedules"), spec.Get("schedule")),
			"the schedule is in UTC, and not in the zone of the controller's machine: set timezone if that differs")
	}
	if seconds := spec.Get("startingDeadlineSeconds"); seconds != nil && seconds.Text() != "0" {
		cron.StartingDeadline = v1alpha1.Duration(seconds.Text() + "s")
		o.log.Warnf(seconds, "every slot that is missed by less than this is made up for, and not only the last")
	}
	return cron
}
