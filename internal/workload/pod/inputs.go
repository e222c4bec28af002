package pod

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/runner"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/location"
	"windlass.dev/windlass/internal/spec/podenv"
	"windlass.dev/windlass/internal/spec/podpatch"
)

// textRoom is how much text a pod's inputs may carry in its annotation. The rest goes through the gateway.
const textRoom = 32 << 10

// input is one that is present, and rendered.
type input struct {
	runner.Input
	path string
}

// planner renders a stage's inputs and outputs for the runner.
type planner struct {
	vars expr.Vars
	text int
	// secrets lists the Secrets of the locations rendered so far.
	secrets []string
}

// inputs goes on after a failure, so that all the large values are asked for at once.
func (p *planner) inputs(declared []v1alpha1.Input) (present []*input, first error) {
	for i := range declared {
		rendered, err := p.input(&declared[i])
		switch absent := errors.As(err, new(*expr.AbsentError)); {
		case err != nil && (!absent || !declared[i].Optional):
			first = cmp.Or(first, fmt.Errorf("input %s: %w", declared[i].Name, err))
		case rendered != nil:
			present = append(present, rendered)
		}
	}
	return present, first
}

func (p *planner) input(declared *v1alpha1.Input) (_ *input, err error) {
	in := &input{Input: runner.Input{Name: declared.Name, Optional: declared.Optional}}
	if declared.Mode != nil {
		in.Mode = new(fs.FileMode(*declared.Mode))
	}
	if in.path, err = p.render("path", cmp.Or(declared.Path, "$"+podenv.Inputs+"/"+declared.Name), podpatch.CheckInputPath); err != nil {
		return nil, err
	}
	if in.SubPath, err = p.render("subPath", declared.SubPath, podpatch.CheckSubPath); err != nil {
		return nil, err
	}
	in.path = path.Clean(in.path)
	if declared.Value == nil {
		location, err := location.Render(&declared.Location, p.vars)
		in.Parts = []runner.Part{{Location: p.location(location)}}
		return in, err
	}
	value, err := p.vars.RenderKeepingRef(*declared.Value)
	loaded := value
	if err == nil && expr.ContainsArtifacts(value) { // a reference does not say whether they are within objects
		loaded, err = p.vars.Load(value)
	}
	switch {
	case err != nil || declared.Optional && value == types.NullValue:
		return nil, err
	case expr.ContainsArtifacts(loaded):
		artifact := expr.AsArtifact(loaded)
		in.IsDir = artifact == nil || artifact.Folder
		return in, p.artifacts(in, "", loaded)
	case in.SubPath != "":
		return nil, fmt.Errorf("subPath: the value is %s, and only an artifact has files within it", expr.Describe(value))
	}
	part, err := p.textPart(value)
	in.Parts = []runner.Part{part}
	return in, err
}

func (p *planner) render(field, text string, check func(string) error) (string, error) {
	rendered, err := p.vars.Render(text, staysInFolder)
	if err == nil {
		err = check(rendered)
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w", field, err)
	}
	return rendered, nil
}

// staysInFolder guards a path: a value may supply its start, but cannot climb out of what stands before it.
func staysInFolder(in expr.Insertion) (string, error) {
	if in.Before != "" && in.Expr.OuterFunction != expr.FuncRaw && slices.Contains(strings.Split(in.Text, "/"), "..") {
		return "", fmt.Errorf("%s gives %.80q, which climbs out of its folder: wrap it in raw() if that is meant", in.Expr, in.Text)
	}
	return in.Text, nil
}

// artifacts adds an artifact, or those in a list. An item that left null leaves a gap.
func (p *planner) artifacts(in *input, entry string, value ref.Val) error {
	list, isList := value.(traits.Lister)
	switch artifact := expr.AsArtifact(value); {
	case artifact != nil && artifact.Blob != nil:
		in.Parts = append(in.Parts, runner.Part{Entry: entry, Artifact: new(protocol.Blob(*artifact.Blob))})
	case artifact != nil:
		if errs := location.CheckRendered(artifact.Location, nil); errs != nil {
			return errs.ToAggregate()
		}
		in.Parts = append(in.Parts, runner.Part{Entry: entry, Location: p.location(artifact.Location)})
	case isList:
		for i := range list.Size().(types.Int) {
			if err := p.artifacts(in, path.Join(entry, strconv.Itoa(int(i))), list.Get(i)); err != nil {
				return err
			}
		}
	case value != types.NullValue:
		return fmt.Errorf("entry %s is %s, in a list of artifacts: make it an input of its own", entry, expr.Describe(value))
	}
	return nil
}

func (p *planner) textPart(value ref.Val) (runner.Part, error) {
	if stored := expr.AsRef(value); stored != nil {
		return runner.Part{Value: new(protocol.Blob(stored.Blob))}, nil
	}
	text, err := expr.ToText(value)
	if err != nil {
		return runner.Part{}, err
	}
	if p.text+len(text) <= textRoom {
		p.text += len(text)
		return runner.Part{Text: text}, nil
	}
	blob, err := p.vars.Save([]byte(text))
	return runner.Part{Value: new(protocol.Blob(blob))}, err
}

func (p *planner) location(location *v1alpha1.Location) *runner.Location {
	spec, _ := json.Marshal(location) // strings and numbers always encode
	rendered := &runner.Location{Spec: spec}
	if secret := location.Secret(); secret != nil {
		p.secrets, rendered.Secret = append(p.secrets, secret.Name), secretVolume(secret.Name)
	}
	return rendered
}

func outputPath(output v1alpha1.Output) string {
	return cmp.Or(output.Path, "$"+podenv.Outputs+"/"+output.Name)
}

func (p *planner) outputs(declared []v1alpha1.Output) (sources []runner.Output, err error) {
	notEmpty := func(file string) error {
		if file == "" {
			return errors.New("it is empty")
		}
		return nil
	}
	for _, output := range declared {
		if output.Value != nil {
			continue
		}
		source := runner.Output{Name: output.Name, Type: string(output.Type), Retain: output.Retain}
		if !output.Stdout {
			source.Path, err = p.render("path", outputPath(output), notEmpty)
		}
		if err == nil && output.To != nil {
			var to *v1alpha1.Location
			to, err = location.Render(output.To, p.vars)
			source.To = p.location(to)
		}
		if err != nil {
			return nil, fmt.Errorf("output %s: %w", output.Name, err)
		}
		sources = append(sources, source)
	}
	return sources, nil
}
