package model

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/workload/pod"
)

// round is what has happened to a run since it was made, or last rerun.
type round struct {
	plan   *runPlan
	number int
	orders []order
	// lastOrder is the step at which the last order was given.
	lastOrder int
	cancel    cut
	// launches holds the pods and nested runs, and items the last reported phase of each item, by path.
	launches map[string]*launch
	items    map[string]v1alpha1.Phase
	// barred says why nothing may start under a path, save in `finally`.
	barred map[string]string
	// memory is the model's, from the rounds before.
	memory sharedMemory
	over   bool
}

// launch is a pod or a nested run.
type launch struct {
	round            *round
	name, path, read string
	frames           []frame
	// began and ended are versions of the server. The latter is 0 while it is up.
	began, ended     int
	beganAt, endedAt time.Time

	// run is the latest version of a nested run.
	run *v1alpha1.WorkflowRun
	// outcome is what the node made of a pod, and is empty if the pod was stopped.
	outcome v1alpha1.Phase
	due     time.Time
}

// frame is one part of a path.
type frame struct {
	*node
	// within is the node's graph, and at the path of that graph's run.
	within         *graph
	at             string
	index, attempt int
}

func itemPath(at string, n *node, index int) string {
	return fmt.Sprintf("%s/%s.%d", at, n.name, index)
}

func attemptPath(at string, n *node, index, attempt int) string {
	return fmt.Sprintf("%s.%d", itemPath(at, n, index), attempt)
}

func (r *round) parse(path string) (frames []frame) {
	within, at := r.plan.graph, r.plan.name
	for _, part := range strings.Split(path, "/")[1:] {
		fields, nodes := strings.Split(part, "."), slices.Concat(within.stages, within.finally)
		f := frame{node: nodes[slices.IndexFunc(nodes, func(n *node) bool { return n.name == fields[0] })], within: within, at: at}
		f.index, _ = strconv.Atoi(fields[1])
		f.attempt, _ = strconv.Atoi(fields[2])
		frames, within, at = append(frames, f), f.graph, at+"/"+part
	}
	return frames
}

func param(run *v1alpha1.WorkflowRun, name string) string {
	return strings.Trim(string(run.Spec.Params[name].Raw), `"`)
}

// record notes a change on the server.
func (w *world) record(c change) {
	switch object := c.object.(type) {
	case *corev1.Pod:
		env := object.Spec.Containers[0].Env
		if l := w.launch(object, env[0].Value, env[1].Value); pod.IsTerminal(object) || object.DeletionTimestamp != nil && object.Spec.NodeName == "" {
			w.end(l)
		}
		w.logf("pod %s %s, told to stop: %t", env[0].Value, object.Status.Phase, halted(object))
	case *v1alpha1.WorkflowRun:
		if object.Spec.Nesting != nil {
			l := w.launch(object, param(object, "path"), param(object, "read"))
			if l.run = object; object.Status.Phase.Ended() {
				w.end(l)
			}
		}
		w.logf("run %s %v %v", param(object, "path"), object.Spec.RunControls, object.Status.State)
	case *v1alpha1.Stage:
		place := w.place(object)
		for _, item := range object.Status.Items {
			place.round.items[place.path+"."+strconv.Itoa(int(item.Index))] = item.Phase
		}
		w.logf("Stage %s (%s) %v %v", place.path, object.Name, object.Spec.RunControls, object.Status.State)
	}
}

// place is what a Stage stands for. A shard has its loop's.
type place struct {
	round *round
	path  string
}

func (w *world) place(stage *v1alpha1.Stage) place {
	if _, known := w.places[stage.Name]; !known {
		owner := metav1.GetControllerOf(stage)
		w.places[stage.Name] = w.places[owner.Name]
		if run, ok := w.server.objects[key{owner.Kind, owner.Name}].(*v1alpha1.WorkflowRun); ok {
			w.places[stage.Name] = place{w.rounds[stage.Labels[v1alpha1.LabelRun]], param(run, "path") + "/" + stage.Labels[v1alpha1.LabelStage]}
		}
	}
	return w.places[stage.Name]
}

// launch returns the record of an object, and checks one that is new.
func (w *world) launch(object metav1.Object, path, read string) *launch {
	if known := w.launches[object.GetUID()]; known != nil {
		return known
	}
	r := w.rounds[object.GetLabels()[v1alpha1.LabelRun]]
	l := &launch{round: r, name: object.GetName(), path: path, read: read, frames: r.parse(path), began: w.server.version, beganAt: time.Now()}
	if r.launches[path] != nil {
		w.failf("%s started twice", path)
	}
	if r.over {
		w.failf("%s started after its run had ended", path)
	}
	w.launches[object.GetUID()], r.launches[path], w.up = l, l, append(w.up, l)
	w.checkLimits()
	if why := l.bar(); why != "" && l.last().graph == nil {
		w.failf("%s started though %s", path, why)
	}
	return l
}

func (l *launch) last() frame { return l.frames[len(l.frames)-1] }

func (w *world) end(l *launch) {
	if l.ended == 0 {
		l.ended, l.endedAt = w.server.version, time.Now()
		w.up = slices.DeleteFunc(w.up, func(other *launch) bool { return other == l })
	}
}
