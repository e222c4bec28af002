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

// convertMainContainer converts a template's `container` or `script`.
func (s scope) convertMainContainer(node *source.Node) *v1alpha1.Container {
	container := s.convertContainer(node)
	if container.Name != "" && container.Name != v1alpha1.MainContainer {
		s.log.Warnf(node.Get("name"), "the container is named main")
	}
	container.Name = ""
	return &container
}

// convertContainer converts any container. The caller reads the fields in otherFields itself.
func (s scope) convertContainer(node *source.Node, otherFields ...string) (container v1alpha1.Container) {
	decode(s.log, node.Without(append(otherFields, "source", "resources")...), nil, &container)
	decode(s.log, node.Get("resources").Without("claims"), nil, &container.Resources)
	if script := node.Get("source"); script != nil {
		s.convertScript(script, node.Has("command"), &container)
	}
	container.Image = s.replaceImage(container.Image)
	s.convertContainerTags(node, &container)
	return container
}

// convertScript converts the `source` of a script template.
// Argo passes the script's file after the args, and the command runs it whatever its first line says.
func (s scope) convertScript(script *source.Node, hasCommand bool, container *v1alpha1.Container) {
	container.Script = script.Text()
	container.Command = append(container.Command, container.Args...)
	container.Args = nil
	if !hasCommand {
		s.log.Warnf(script,
			"without a command, the script is run by its #! line or by `sh -e`, and not by the image's entrypoint")
		return
	}
	// Windlass would prefer the #! line to the command. An empty first line turns it into a comment.
	interpreter := interpolate.ParseShebang(container.Script)
	if interpreter != nil && !slices.Equal(interpreter, container.Command) {
		container.Script = "\n" + container.Script
	}
}

// convertContainerTags translates the tags in every string of a container.
func (s scope) convertContainerTags(node *source.Node, container *v1alpha1.Container) {
	// The kubelet would paste a computed variable into code through $(NAME), which Windlass allows only through
	// raw(). So the reference is replaced by the variable's value. The escape $$ is left as it is.
	var replacements []string
	for _, variable := range container.Env {
		if strings.Contains(variable.Value, "{{") {
			replacements = append(replacements, "$$", "$$", "$("+variable.Name+")", variable.Value)
		}
	}
	interpolate.WalkContainer(container, nil, func(path *field.Path, text string, use interpolate.Usage) string {
		s.currentNode = node.Find(path.String())
		if path.String() == "script" {
			s.currentNode = node.Get("source")
		}
		if use.Language != interpolate.NotCode && use.Expanded {
			text = strings.NewReplacer(replacements...).Replace(text)
		}
		value, err := translate.Tags(text, s)
		s.reportError(s.currentNode, err)
		if use.Language == interpolate.NotCode {
			return value.Template()
		}
		if value.HasRuntimeText() {
			s.log.WarnOnce(s.currentNode, "raw() pastes a value into code, as Argo does, "+
				"so whoever sets it can run anything: consider passing it through env")
		}
		return value.RawTemplate()
	})
}

// replaceImage returns the image that the user has asked for in the place of this one, or else this one.
func (c *converter) replaceImage(image string) string {
	repository, _, _ := strings.Cut(image, "@")
	if colon := strings.LastIndex(repository, ":"); colon > strings.LastIndex(repository, "/") {
		repository = repository[:colon]
	}
	return cmp.Or(c.images[image], c.images[repository], image)
}

// textWithImageReplaced returns a node's text. If the node is an `image` field, it applies replaceImage.
func (c *converter) textWithImageReplaced(node *source.Node) string {
	if node.Key == "image" {
		return c.replaceImage(node.Text())
	}
	return node.Text()
}

func (s scope) convertAuxiliaryContainers(list *source.Node) (containers []v1alpha1.AuxiliaryContainer) {
	for _, node := range list.Items() {
		containers = append(containers, v1alpha1.AuxiliaryContainer{
			Container:          s.convertContainer(node, "mirrorVolumeMounts"),
			MirrorVolumeMounts: node.Get("mirrorVolumeMounts").Bool(),
		})
	}
	return containers
}

// convertContainerSet converts a containerSet to steps.
// Each container comes after those that it depends on, and `main` comes as late as it can.
func (s scope) convertContainerSet(set *source.Node, work *v1alpha1.Work) {
	var sharedMounts v1alpha1.Container
	decodeWithTags(s, set.Get("volumeMounts"), &sharedMounts.VolumeMounts)

	added := map[string]bool{}
	previous := ""
	remaining := slices.Clone(set.Get("containers").Items())
	for len(remaining) > 0 {
		i := nextContainer(remaining, added)
		if i < 0 {
			s.log.Errorf(set.MarkRead(), "the containers depend on each other in a cycle, or on one that is not there")
			return
		}
		isPrevious := func(name *source.Node) bool { return name.Text() == previous }
		if previous != "" && !slices.ContainsFunc(remaining[i].Get("dependencies").Items(), isPrevious) {
			s.log.Warnf(set, "the containers run one after another, and none at the same time: "+
				"make a sidecar of one that serves the others")
		}
		step := s.convertContainer(remaining[i], "dependencies")
		step.VolumeMounts = slices.Concat(sharedMounts.VolumeMounts, step.VolumeMounts)
		work.Steps = append(work.Steps, step)
		added[step.Name] = true
		previous = step.Name
		remaining = slices.Delete(remaining, i, i+1)
	}

	if s.template.isResultRead && previous != v1alpha1.MainContainer {
		s.log.Errorf(set,
			"the result is what the last container prints, and main is not the last: write the result to a file")
	}
	if retry := set.Get("retryStrategy"); retry != nil {
		// Argo counts the first attempt among these retries.
		limit := translate.Arithmetic(s.text(retry.Get("retries")).Int(), "-", translate.Integer(1))
		work.Retry = &v1alpha1.RetryPolicy{
			Limit:   countOf(limit),
			Backoff: &v1alpha1.Backoff{Initial: s.duration(retry.Get("duration")), Factor: new(1.0)},
		}
		s.log.Warnf(retry, "a retry starts again from the first container, in a new pod")
	}
}

// nextContainer returns the index of a container whose dependencies have all been added, or -1 if there is none.
// It chooses `main` only if there is no other.
func nextContainer(containers []*source.Node, added map[string]bool) int {
	isMissing := func(name *source.Node) bool { return !added[name.Text()] }
	isReady := func(node *source.Node) bool { return !slices.ContainsFunc(node.Get("dependencies").Items(), isMissing) }
	for i, node := range containers {
		if isReady(node) && node.Get("name").Text() != v1alpha1.MainContainer {
			return i
		}
	}
	return slices.IndexFunc(containers, isReady)
}
