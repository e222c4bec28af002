package plugin

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/names"
)

const (
	// ExecutePath is where a plugin takes tasks.
	ExecutePath = "/api/v1/template.execute"
	// TokenDir is where it finds TokenFile.
	TokenDir = "/var/run/argo"
	// TokenFile holds the token that it is called with.
	TokenFile = "token"
	// ResultOutput is the output that a plugin gives beside its parameters.
	ResultOutput = "result"

	defaultRequeue = 10 * time.Second
	minRequeue     = 100 * time.Millisecond
	excerptSize    = 200
)

// EncodeRequest returns the body of a task, which is `{NAME: any}`.
func EncodeRequest(run v1alpha1.RunVariables, stage string, task v1alpha1.Value) string {
	type metadata struct {
		Name      string `json:"name"`
		Namespace string `json:"namespace"`
		UID       string `json:"uid"`
	}
	var request struct {
		Workflow struct {
			Metadata metadata `json:"metadata"`
		} `json:"workflow"`
		Template struct {
			Name    string          `json:"name"`
			Inputs  struct{}        `json:"inputs"`
			Outputs struct{}        `json:"outputs"`
			Plugin  json.RawMessage `json:"plugin"`
		} `json:"template"`
	}
	request.Workflow.Metadata = metadata{Name: run.Name, Namespace: run.Namespace, UID: run.UID}
	request.Template.Name, request.Template.Plugin = stage, task.Raw
	encoded, _ := json.Marshal(request) // strings and JSON always encode
	return string(encoded)
}

// Reply is what an answer comes to. With none of its fields set, the plugin has declined.
type Reply struct {
	// State is Running if the plugin is to be asked again after Requeue.
	v1alpha1.State
	RequeueAfter time.Duration
	// Busy asks for the same request to be sent again after a pause.
	Busy    bool
	Outputs map[string]string
}

type answer struct {
	Node *struct {
		Phase   v1alpha1.Phase `json:"phase"`
		Message string         `json:"message"`
		Outputs struct {
			Result     *string `json:"result"`
			Parameters []struct {
				Name  string          `json:"name"`
				Value json.RawMessage `json:"value"`
			} `json:"parameters"`
		} `json:"outputs"`
	} `json:"node"`
	Requeue *metav1.Duration `json:"requeue"`
}

// ParseReply interprets a plugin's answer.
func ParseReply(status int, body []byte) Reply {
	broken := func(what string) Reply {
		excerpt := names.Truncate(strings.Join(strings.Fields(string(body[:min(len(body), 2*excerptSize)])), " "), excerptSize)
		return Reply{State: v1alpha1.State{Phase: v1alpha1.PhaseFailed, Reason: v1alpha1.ReasonBadResponse, Message: fmt.Sprintf("it answered %s: %s", what, excerpt)}}
	}
	var got answer
	switch {
	case status == http.StatusNotFound:
		return Reply{}
	case status == http.StatusServiceUnavailable:
		return Reply{Busy: true}
	case status != http.StatusOK:
		return broken(fmt.Sprintf("%d %s", status, http.StatusText(status)))
	case len(body) > 0 && json.Unmarshal(body, &got) != nil:
		return broken("with something other than a reply")
	case got.Node == nil:
		return Reply{}
	}
	reply := Reply{State: v1alpha1.State{Phase: got.Node.Phase, Message: got.Node.Message}, Outputs: got.texts()}
	if reply.Phase == "" && got.Requeue != nil {
		reply.Phase = v1alpha1.PhaseRunning
	}
	switch reply.Phase {
	case v1alpha1.PhaseSucceeded:
	case v1alpha1.PhaseFailed, v1alpha1.PhaseError:
		reply.Reason, reply.Message = v1alpha1.ReasonPluginFailed, cmp.Or(reply.Message, "it gave no reason")
	case v1alpha1.PhaseRunning, v1alpha1.PhasePending:
		reply.Phase, reply.Reason = v1alpha1.PhaseRunning, v1alpha1.ReasonPlugin
		reply.RequeueAfter = max(minRequeue, cmp.Or(got.Requeue, &metav1.Duration{Duration: defaultRequeue}).Duration)
	default:
		return broken("with no phase that is known")
	}
	return reply
}

// texts takes a parameter that is not a string as its JSON.
func (a *answer) texts() map[string]string {
	texts := map[string]string{}
	for _, parameter := range a.Node.Outputs.Parameters {
		text := string(parameter.Value)
		if _ = json.Unmarshal(parameter.Value, &text); parameter.Value != nil && string(parameter.Value) != "null" {
			texts[parameter.Name] = text
		}
	}
	if result := a.Node.Outputs.Result; result != nil {
		texts[ResultOutput] = *result
	}
	return texts
}
