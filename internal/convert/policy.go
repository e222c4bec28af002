package convert

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/intstr"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/convert/source"
	"windlass.dev/windlass/internal/convert/translate"
)

// forever stands for a limit that Argo does not have.
const forever = "87600h"

// convertPolicy converts what says when and how often the scope's template runs.
func (s scope) convertPolicy(work *v1alpha1.Work) {
	node := s.template.node
	work.Retry, work.Locks = cmp.Or(s.convertRetry(node.Get("retryStrategy")), work.Retry), s.convertLocks(node.Get("synchronization"))
	if work.Approval != nil {
		work.Retry = nil // it can fail only by being rejected
	}
	timeout, deadline := node.Get("timeout"), node.Get("activeDeadlineSeconds")
	work.Timeout = cmp.Or(work.Timeout, s.duration(cmp.Or(deadline, timeout)))
	if deadline != nil {
		s.log.Warnf(timeout, "a stage has one timeout, and takes it from activeDeadlineSeconds")
	}
	if memoize := node.Get("memoize"); memoize != nil {
		key := translate.Concat(s.text(memoize.Get("cache", "configMap", "name")), translate.Literal("/"), s.text(memoize.Get("key")))
		memoize.Get("cache", "configMap", "key")
		work.Cache = &v1alpha1.Cache{Key: key.Template(), MaxAge: cmp.Or(s.duration(memoize.Get("maxAge")), forever)}
		s.log.WarnOnce(memoize, "the cache is in the gateway and starts empty: what Argo has memoized in ConfigMaps is not read")
	}
	work.Daemon = node.Get("daemon").Bool()
	if !s.template.isGraph() { // where they mean nothing
		node.Get("parallelism")
		node.Get("failFast")
	}
	if logs := node.Get("archiveLocation", "archiveLogs"); logs.Bool() {
		s.setFact(&s.archivesLogs)
		s.log.Warnf(logs, "archiveLogs is for a whole run, so the logs of all its pods are kept")
	} else if whole := s.spec.Get("archiveLogs"); whole == nil || whole.Bool() {
		s.log.Warnf(logs, "archiveLogs is for a whole run, so these logs are kept too")
	}
	if location := node.Get("archiveLocation"); slices.ContainsFunc(location.Keys(), func(key string) bool { return key != "archiveLogs" }) {
		s.log.Warnf(location.MarkRead(), "logs, and artifacts without a key of their own, go to the gateway and not here")
	}
	s.log.Warnf(node.Get("progress"), "a stage reports no progress of its own")
	s.warnOfMetrics(node)
}

var retryPolicies = map[string]string{"Always": "", "OnFailure": "Failed", "OnError": "Error", "OnTransientError": "Error"}

func (s scope) convertRetry(node *source.Node) *v1alpha1.RetryPolicy {
	if node == nil {
		return nil
	}
	policy, backoff := node.Get("retryPolicy"), node.Get("backoff")
	retry := &v1alpha1.RetryPolicy{Limit: cmp.Or(s.count(node.Get("limit")), new(intstr.FromInt32(-1))), MaxDuration: s.duration(backoff.Get("maxDuration"))}
	s.log.Warnf(backoff.Get("maxDuration"), "no attempt starts after this, but one that is running is not cut short")
	s.log.Warnf(node.Get("affinity").MarkRead(), "a retry may run on the same node")

	phase, condition := mapChoice(s.log, policy, retryPolicies), s.exprCondition(node.Get("expression"))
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

	retry.Backoff = &v1alpha1.Backoff{Initial: cmp.Or(s.duration(backoff.Get("duration")), "1s"), Factor: new(1.0), Max: s.duration(backoff.Get("cap"))}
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

// semaphoreLimits is the ConfigMap for the limits that Argo keeps in a database.
const semaphoreLimits = "semaphores"

func (s scope) convertLocks(node *source.Node) (locks []v1alpha1.Lock) {
	const local = "the lock is shared only within the run's own namespace and cluster"
	for _, mutex := range slices.Concat(source.ListOf(node.Get("mutex")).Items(), node.Get("mutexes").Items()) {
		locks = append(locks, v1alpha1.Lock{Name: s.text(mutex.Get("name")).Template()})
		if mutex.Get("database").Bool() || mutex.Get("namespace") != nil {
			s.log.Warnf(mutex.MarkRead(), local)
		}
	}
	for _, semaphore := range slices.Concat(source.ListOf(node.Get("semaphore")).Items(), node.Get("semaphores").Items()) {
		limit := s.keyRef(semaphore.Get("configMapKeyRef"))
		s.log.Warnf(semaphore.Get("namespace"), local+", and reads its limit there")
		if key := semaphore.Get("database", "key"); key != nil {
			limit = v1alpha1.KeyRef{Name: semaphoreLimits, Key: s.text(key).Template()}
			s.log.Warnf(semaphore, local+": put its limit in the ConfigMap %s, under the key %s", limit.Name, limit.Key)
		}
		locks = append(locks, v1alpha1.Lock{Name: limit.Name + "/" + limit.Key, LimitFrom: &v1alpha1.ValueSource{ConfigMapKeyRef: limit}})
	}
	return locks
}
