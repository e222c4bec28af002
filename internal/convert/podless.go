package convert

import (
	"cmp"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/convert/source"
)

// convertHTTP converts an `http` template.
func (s scope) convertHTTP(node *source.Node, work *v1alpha1.Work) {
	work.HTTP = &v1alpha1.HTTP{
		Method:             s.text(node.Get("method")).Template(),
		URL:                s.text(node.Get("url")).URL(),
		Headers:            s.convertHeaders(node.Get("headers")),
		Body:               s.text(node.Get("body")).Template(),
		BodyBase64:         node.Get("bodyFrom", "bytes").Text(),
		InsecureSkipVerify: node.Get("insecureSkipVerify").Bool(),
	}
	if success := node.Get("successCondition"); success != nil {
		work.HTTP.SuccessCondition = cmp.Or(toCondition(s.exprCondition(success)), new(v1alpha1.Condition("true")))
	}
	work.Timeout = s.duration(node.Get("timeoutSeconds"))
}

func (s scope) convertHeaders(list *source.Node) (headers []v1alpha1.Header) {
	for _, node := range list.Items() {
		header := v1alpha1.Header{
			Name:  s.text(node.Get("name")).Template(),
			Value: s.text(node.Get("value")).Template(),
		}
		if ref := node.Get("valueFrom", "secretKeyRef"); ref != nil {
			header.ValueFrom = &v1alpha1.SecretSource{SecretKeyRef: s.keyRef(ref)}
		}
		headers = append(headers, header)
	}
	return headers
}

// convertSuspend converts a `suspend` template. With a duration it becomes a sleep, and without one an approval.
func (s scope) convertSuspend(node *source.Node, work *v1alpha1.Work) {
	work.Sleep = s.duration(node.Get("duration"))
	if work.Sleep != "" {
		s.log.Warnf(node, "this becomes a sleep, which cannot be ended early: "+
			"for that, use an approval with a timeout and allowFailure")
		return
	}
	work.Approval = &v1alpha1.Approval{Prompt: s.template.argoName}
	s.log.WarnOnce(node, "this becomes an approval: it is answered with `windlass approve`, and not with `resume`")
}
