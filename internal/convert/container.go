package convert

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/convert/source"
	"windlass.dev/windlass/internal/convert/translate"
	"windlass.dev/windlass/internal/spec/interpolate"
)

// convertMainContainer converts a template's container or script.
func (s scope) convertMainContainer(node *source.Node) *v1alpha1.Container {
	container := s.convertContainer(node)
	if container.Name != "" && container.Name != v1alpha1.MainContainer {
		s.log.Warnf(node.Get("name"), "the container is named main")
	}
	container.Name = ""
	return &container
}

func (s scope) convertContainer(node *source.Node, others ...string) (container v1alpha1.Container) {
	decode(s.log, node.Without(append(others, "source", "resources")...), nil, &container)
	decode(s.log, node.Get("resources").Without("claims"), nil, &container.Resources)
	if script := node.Get("source"); script != nil {
		// Argo puts the file after the args, and has the command run it whatever its first line says.
		container.Script, container.Command, container.Args = script.Text(), append(container.Command, container.Args...), nil
		if !node.Has("command") {
			s.log.Warnf(script, "without a command, the script is run by its #! line or by `sh -e`, and not by the image's entrypoint")
		} else if interpreter := interpolate.ParseShebang(container.Script); interpreter != nil && !slices.Equal(interpreter, container.Command) {
			container.Script = "\n" + container.Script
		}
	}
	container.Image = s.replaceImage(container.Image)
	// The kubelet would paste these into code, which Windlass allows only through raw().
	var computed []string
	for _, variable := range container.Env {
		if strings.Contains(variable.Value, "{{") {
			computed = append(computed, "$$", "$$", "$("+variable.Name+")", variable.Value)
		}
	}
	interpolate.WalkContainer(&container, nil, func(path *field.Path, text string, use interpolate.Usage) string {
		if s.currentNode = node.Find(path.String()); path.String() == "script" {
			s.currentNode = node.Get("source")
		}
		if use.Language != interpolate.NotCode && use.Expanded {
			text = strings.NewReplacer(computed...).Replace(text)
		}
		value, err := translate.Tags(text, s)
		if s.reportError(s.currentNode, err); use.Language == interpolate.NotCode {
			return value.Template()
		}
		if value.HasRuntimeText() {
			s.log.WarnOnce(s.currentNode, "raw() pastes a value into code, as Argo does, so whoever sets it can run anything: consider passing it through env")
		}
		return value.RawTemplate()
	})
	return container
}

func (c *converter) replaceImage(written string) string {
	repository, _, _ := strings.Cut(written, "@")
	if colon := strings.LastIndex(repository, ":"); colon > strings.LastIndex(repository, "/") {
		repository = repository[:colon]
	}
	return cmp.Or(c.images[written], c.images[repository], written)
}

// textWithImageReplaced returns a node's text, replaced if it is an image.
func (c *converter) textWithImageReplaced(node *source.Node) string {
	if node.Key == "image" {
		return c.replaceImage(node.Text())
	}
	return node.Text()
}

func (s scope) convertAuxiliaryContainers(list *source.Node) (companions []v1alpha1.AuxiliaryContainer) {
	for _, node := range list.Items() {
		companions = append(companions, v1alpha1.AuxiliaryContainer{Container: s.convertContainer(node, "mirrorVolumeMounts"), MirrorVolumeMounts: node.Get("mirrorVolumeMounts").Bool()})
	}
	return companions
}

// convertContainerSet puts the containers in an order that keeps their dependencies, with main as late as it can be.
func (s scope) convertContainerSet(set *source.Node, work *v1alpha1.Work) {
	var shared v1alpha1.Container
	decodeWithTags(s, set.Get("volumeMounts"), &shared.VolumeMounts)
	done, previous := map[string]bool{}, ""
	ready := func(node *source.Node) bool {
		return !slices.ContainsFunc(node.Get("dependencies").Items(), func(name *source.Node) bool { return !done[name.Text()] })
	}
	for rest := slices.Clone(set.Get("containers").Items()); len(rest) > 0; {
		i := slices.IndexFunc(rest, func(node *source.Node) bool { return ready(node) && node.Get("name").Text() != v1alpha1.MainContainer })
		if i < 0 {
			i = slices.IndexFunc(rest, ready)
		}
		if i < 0 {
			s.log.Errorf(set.MarkRead(), "the containers depend on each other in a cycle, or on one that is not there")
			return
		}
		if previous != "" && !slices.ContainsFunc(rest[i].Get("dependencies").Items(), func(name *source.Node) bool { return name.Text() == previous }) {
			s.log.Warnf(set, "the containers run one after another, and none at the same time: make a sidecar of one that serves the others")
		}
		step := s.convertContainer(rest[i], "dependencies")
		step.VolumeMounts = slices.Concat(shared.VolumeMounts, step.VolumeMounts)
		done[step.Name], previous = true, step.Name
		work.Steps, rest = append(work.Steps, step), slices.Delete(rest, i, i+1)
	}
	if s.template.isResultRead && previous != v1alpha1.MainContainer {
		s.log.Errorf(set, "the result is what the last container prints, and main is not the last: write the result to a file")
	}
	if retry := set.Get("retryStrategy"); retry != nil {
		// Argo counts the first attempt among these retries.
		limit := translate.Arithmetic(s.text(retry.Get("retries")).Int(), "-", translate.Integer(1))
		work.Retry = &v1alpha1.RetryPolicy{Limit: countOf(limit), Backoff: &v1alpha1.Backoff{Initial: s.duration(retry.Get("duration")), Factor: new(1.0)}}
		s.log.Warnf(retry, "a retry starts again from the first container, in a new pod")
	}
}
