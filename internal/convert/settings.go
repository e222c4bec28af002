package convert

import (
	"cmp"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/convert/source"
)

// This file converts the settings that apply to a whole workflow.

var podGCStrategies = map[string]v1alpha1.PodGC{
	"OnPodCompletion":      v1alpha1.PodGCOnPodCompletion,
	"OnPodSuccess":         v1alpha1.PodGCOnPodSuccess,
	"OnWorkflowCompletion": v1alpha1.PodGCOnRunCompletion,
	"OnWorkflowSuccess":    v1alpha1.PodGCOnRunSuccess,
}

var volumeClaimGCStrategies = map[string]v1alpha1.RetainPolicy{
	"OnWorkflowCompletion": v1alpha1.RetainNever,
	"OnWorkflowSuccess":    v1alpha1.RetainOnFailure,
}

// convertWorkflowPolicy converts the workflow's limits, locks, defaults and clean-up.
func (s scope) convertWorkflowPolicy() {
	spec, node := s.workflow, s.spec
	spec.Parallelism = cmp.Or(s.count(node.Get("parallelism")), spec.Parallelism)
	spec.Timeout = s.duration(node.Get("activeDeadlineSeconds"))
	spec.Locks = s.convertLocks(node.Get("synchronization"))

	defaults := v1alpha1.Defaults{
		Retry: s.convertRetry(node.Get("retryStrategy")),
		Pod:   s.convertPodSettings(nil, node),
	}
	s.log.Warnf(node.Get("retryStrategy"),
		"this retries each pod and each call, but not the steps and DAGs around them as well")
	if defaults != (v1alpha1.Defaults{}) {
		spec.Defaults = &defaults
	}

	if ttl := node.Get("ttlStrategy"); ttl != nil {
		afterCompletion := ttl.Get("secondsAfterCompletion")
		spec.TTL = &v1alpha1.TTL{
			Succeeded: s.duration(cmp.Or(ttl.Get("secondsAfterSuccess"), afterCompletion)),
			Failed:    s.duration(cmp.Or(ttl.Get("secondsAfterFailure"), afterCompletion)),
		}
	}
	spec.PodGC = mapChoice(s.log, node.Get("podGC", "strategy"), podGCStrategies)
	s.log.Warnf(node.Get("podGC", "deleteDelayDuration"), "pods are deleted with no delay")
	if selector := node.Get("podGC", "labelSelector"); selector != nil {
		spec.PodGC = ""
		s.log.Warnf(selector.MarkRead(),
			"podGC takes all of a run's pods or none, so it is left out, and the pods go with the run")
	}

	s.warnOfMetrics(node)
	s.log.Warnf(node.Get("podDisruptionBudget").MarkRead(),
		"no PodDisruptionBudget is made: apply one that selects the pods by a label from podMetadata")
	s.log.Errorf(node.Get("shutdown"), "this workflow was being stopped: remove this to convert it")
}

// warnOfMetrics warns if a workflow or a template has `metrics`.
func (s scope) warnOfMetrics(node *source.Node) {
	s.log.Warnf(node.Get("metrics").MarkRead(),
		"custom metrics are left out: the manager's own count and time runs and stages by outcome")
}

// convertWorkflowStorage converts the workflow's volumes and claims, and its settings for logs and artifacts.
func (s scope) convertWorkflowStorage() {
	spec, node := s.workflow, s.spec
	decodeWithTags(s, node.Get("volumes"), &spec.Volumes)
	retain := mapChoice(s.log, node.Get("volumeClaimGC", "strategy"), volumeClaimGCStrategies)
	for _, entry := range node.Get("volumeClaimTemplates").Items() {
		claim := v1alpha1.VolumeClaim{
			Name:   entry.Get("metadata", "name").Text(),
			Retain: cmp.Or(retain, v1alpha1.RetainOnFailure),
		}
		decodeWithTags(s, entry.Get("spec"), &claim.Spec)
		for _, key := range []string{"labels", "annotations"} {
			s.log.Warnf(entry.Get("metadata", key).MarkRead(), "a claim's %s are left out", key)
		}
		entry.Get("metadata", "creationTimestamp")
		entry.Get("status").MarkRead()
		spec.VolumeClaims = append(spec.VolumeClaims, claim)
	}
	if archiveLogs := node.Get("archiveLogs"); archiveLogs != nil || s.archivesLogs {
		spec.ArchiveLogs = new(archiveLogs.Bool() || s.archivesLogs)
	}
	node.Get("artifactGC").MarkRead()
	node.Get("templateDefaults")
	s.log.Warnf(node.Get("artifactRepositoryRef").MarkRead(), "artifacts without a key of their own "+
		"go to the gateway's default repository: to choose another, set `repository`")
}

// convertPlugins converts each of the workflow's `executorPlugins` to the ConfigMap that declares a plugin.
func (o *inputObject) convertPlugins() {
	for _, plugin := range o.spec.Get("executorPlugins").Items() {
		sidecar := plugin.Get("spec", "sidecar")
		container := sidecar.Get("container").Tree(func(text *source.Node) any { return o.textWithImageReplaced(text) })
		containerYAML, _ := yaml.JSONToYAML(encode(container)) // JSON that was just encoded always converts.
		mountsToken := sidecar.Get("automountServiceAccountToken").Bool()
		configMap := corev1.ConfigMap{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
			ObjectMeta: metav1.ObjectMeta{
				Name:      plugin.Get("metadata").MarkRead().Get("name").Text() + "-executor-plugin",
				Namespace: o.namespace(),
				Labels:    map[string]string{"workflows.argoproj.io/configmap-type": "ExecutorPlugin"},
			},
			Data: map[string]string{
				"sidecar.container":                    string(containerYAML),
				"sidecar.automountServiceAccountToken": strconv.FormatBool(mountsToken),
			},
		}
		o.converted = append(o.converted, encode(configMap))
		o.log.Warnf(plugin, "the plugin becomes the ConfigMap %s, which serves every run of the namespace",
			configMap.Name)
	}
}
