package convert

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/intstr"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/convert/source"
	"windlass.dev/windlass/internal/convert/translate"
)

// forever is ten years. It is used where Windlass has a default limit and Argo has none.
const forever = "87600h"

// convertPolicy converts the current template's retries, locks, timeout and cache.
func (s scope) convertPolicy(work *v1alpha1.Work) {
	node := s.template.node
	work.Retry = cmp.Or(s.convertRetry(node.Get("retryStrategy")), work.Retry)
	work.Locks = s.convertLocks(node.Get("synchronization"))
	if work.Approval != nil {
		work.Retry = nil // An approval can fail only by being rejected, and must not be asked again.
	}
	timeout, deadline := node.Get("timeout"), node.Get("activeDeadlineSeconds")
	work.Timeout = cmp.Or(work.Timeout, s.duration(cmp.Or(deadline, timeout)))
	if deadline != nil {
		s.log.Warnf(timeout, "a stage has one timeout, and takes it from activeDeadlineSeconds")
	}
	work.Cache = s.convertMemoize(node.Get("memoize"))
	work.Daemon = node.Get("daemon").Bool()
	if !s.template.isGraph() {
		// Argo ignores these on a template without tasks.
		node.Get("parallelism")
		node.Get("failFast")
	}
	s.convertArchiveLocation(node.Get("archiveLocation"))
	s.log.Warnf(node.Get("progress"), "a stage reports no progress of its own")
	s.warnOfMetrics(node)
}

func (s scope) convertMemoize(memoize *source.Node) *v1alpha1.Cache {
	if memoize == nil {
		return nil
	}
	cacheName := s.text(memoize.Get("cache", "configMap", "name"))
	key := translate.Concat(cacheName, translate.Literal("/"), s.text(memoize.Get("key")))
	memoize.Get("cache", "configMap", "key")
	s.log.WarnOnce(memoize,
		"the cache is in the gateway and starts empty: what Argo has memoized in ConfigMaps is not read")
	return &v1alpha1.Cache{Key: key.Template(), MaxAge: cmp.Or(s.duration(memoize.Get("maxAge")), forever)}
}

// convertArchiveLocation reads a template's `archiveLocation`. Windlass has these settings only for a whole run.
func (s scope) convertArchiveLocation(location *source.Node) {
	if logs := location.Get("archiveLogs"); logs.Bool() {
		s.setFact(&s.archivesLogs)
		s.log.Warnf(logs, "archiveLogs is for a whole run, so the logs of all its pods are kept")
	} else if whole := s.spec.Get("archiveLogs"); whole == nil || whole.Bool() {
		s.log.Warnf(logs, "archiveLogs is for a whole run, so these logs are kept too")
	}
	if slices.ContainsFunc(location.Keys(), func(key string) bool { return key != "archiveLogs" }) {
		s.log.Warnf(location.MarkRead(),
			"logs, and artifacts without a key of their own, go to the gateway and not here")
	}
}

// retryPolicies maps each of Argo's retry policies to the phase that it retries. "" means both Failed and Error.
var retryPolicies = map[string]string{
	"Always":           "",
	"OnFailure":        "Failed",
	"OnError":          "Error",
	"OnTransientError": "Error",
}

func (s scope) convertRetry(node *source.Node) *v1alpha1.RetryPolicy {
	if node == nil {
		return nil
	}
	policy, backoff := node.Get("retryPolicy"), node.Get("backoff")
	retry := &v1alpha1.RetryPolicy{
		Limit:       cmp.Or(s.count(node.Get("limit")), new(intstr.FromInt32(-1))),
		MaxDuration: s.duration(backoff.Get("maxDuration")),
	}
	s.log.Warnf(backoff.Get("maxDuration"), "no attempt starts after this, but one that is running is not cut short")
	s.log.Warnf(node.Get("affinity").MarkRead(), "a retry may run on the same node")

	phase := mapChoice(s.log, policy, retryPolicies)
	condition := s.exprCondition(node.Get("expression"))
	if policy == nil && !node.Has("expression") {
		phase = "Failed"
	}
	if policy.Text() == "OnTransientError" {
		s.log.Warnf(policy, "every Error is retried: to narrow that, test last.reason in retry.when")
	}
	if phase != "" {
		condition = translate.And(translate.OneOf(translate.Name(translate.String, "last.phase"), phase), condition)
	}
	retry.When = toCondition(condition)

	retry.Backoff = &v1alpha1.Backoff{
		Initial: cmp.Or(s.duration(backoff.Get("duration")), "1s"),
		Factor:  new(1.0),
		Max:     s.duration(backoff.Get("cap")),
	}
	if factor := s.count(backoff.Get("factor")); factor != nil && factor.Type == intstr.String {
		s.log.Errorf(backoff.Get("factor"), "factor cannot be computed: write a whole number")
	} else if factor != nil {
		retry.Backoff.Factor = new(float64(max(1, factor.IntVal)))
	}
	if backoff.Has("duration") {
		retry.Backoff.Max = cmp.Or(retry.Backoff.Max, forever)
	}
	return retry
}

// semaphoreLimits names the ConfigMap that is to hold the limits that Argo keeps in a database.
const semaphoreLimits = "semaphores"

// convertLocks converts the mutexes and semaphores of a `synchronization`.
func (s scope) convertLocks(node *source.Node) (locks []v1alpha1.Lock) {
	const local = "the lock is shared only within the run's own namespace and cluster"
	for _, mutex := range oneAndMany(node, "mutex", "mutexes") {
		locks = append(locks, v1alpha1.Lock{Name: s.text(mutex.Get("name")).Template()})
		if mutex.Get("database").Bool() || mutex.Get("namespace") != nil {
			s.log.Warnf(mutex.MarkRead(), local)
		}
	}
	for _, semaphore := range oneAndMany(node, "semaphore", "semaphores") {
		limit := s.keyRef(semaphore.Get("configMapKeyRef"))
		s.log.Warnf(semaphore.Get("namespace"), local+", and reads its limit there")
		if key := semaphore.Get("database", "key"); key != nil {
			limit = v1alpha1.KeyRef{Name: semaphoreLimits, Key: s.text(key).Template()}
			s.log.Warnf(semaphore,
				local+": put its limit in the ConfigMap %s, under the key %s", limit.Name, limit.Key)
		}
		locks = append(locks, v1alpha1.Lock{
			Name:      limit.Name + "/" + limit.Key,
			LimitFrom: &v1alpha1.ValueSource{ConfigMapKeyRef: limit},
		})
	}
	return locks
}

// oneAndMany returns the entries of a setting that Argo accepts both as a single value and as a list.
func oneAndMany(node *source.Node, singleField, listField string) []*source.Node {
	return slices.Concat(source.ListOf(node.Get(singleField)).Items(), node.Get(listField).Items())
}
