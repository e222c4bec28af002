package pod

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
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

// maxInlineTextSize limits the text that all of a pod's inputs carry in its annotation.
// Any further text goes through the gateway.
const maxInlineTextSize = 32 << 10

// maxFileNameSize is Linux's limit on one part of a path.
const maxFileNameSize = 255

// renderedInput is an input as the runner gets it, with the path at which the step expects it.
type renderedInput struct {
	runner.Input
	path string
}

// fileRenderer renders a stage's inputs or outputs into the entries of the runner's plan.
type fileRenderer struct {
	vars expr.Vars
	// inlineTextSize is the size of the texts that have been put in the plan so far.
	inlineTextSize int
	// secretNames lists the Secrets of the locations that have been rendered so far.
	secretNames []string
}

// renderInputs returns the inputs, without those that are optional and have no value, and the first error.
// It goes on after an error, so that all the large values that the inputs read are fetched at once.
func (r *fileRenderer) renderInputs(declared []v1alpha1.Input) (inputs []*renderedInput, firstErr error) {
	for i := range declared {
		input, err := r.renderInput(&declared[i])
		isOptionalAndAbsent := declared[i].Optional && errors.As(err, new(*expr.AbsentError))
		if err != nil && !isOptionalAndAbsent {
			firstErr = cmp.Or(firstErr, fmt.Errorf("input %s: %w", declared[i].Name, err))
		} else if input != nil {
			inputs = append(inputs, input)
		}
	}
	return inputs, firstErr
}

// renderInput renders one input. It returns nil for an optional input whose value is null.
func (r *fileRenderer) renderInput(declared *v1alpha1.Input) (*renderedInput, error) {
	defaultPath := "$" + podenv.Inputs + "/" + declared.Name
	filePath, err := r.renderPath("path", cmp.Or(declared.Path, defaultPath), podpatch.CheckInputPath)
	if err != nil {
		return nil, err
	}
	subPath, err := r.renderPath("subPath", declared.SubPath, podpatch.CheckSubPath)
	if err != nil {
		return nil, err
	}
	input := &renderedInput{
		Input: runner.Input{Name: declared.Name, Optional: declared.Optional, SubPath: subPath},
		path:  path.Clean(filePath),
	}
	if declared.Mode != nil {
		input.Mode = new(fs.FileMode(*declared.Mode))
	}
	if declared.Value == nil {
		source, err := location.Render(&declared.Location, r.vars)
		input.Parts = []runner.Part{{Location: r.encodeLocation(source)}}
		return input, err
	}
	value, err := r.vars.RenderKeepingRef(*declared.Value)
	if err != nil || declared.Optional && value == types.NullValue {
		return nil, err
	}
	if r.vars.IsMapOfMissingArtifacts(*declared.Value, value) {
		input.IsDir = true
		return input, nil
	}
	if err := r.addValue(input, value); err != nil {
		return nil, err
	}
	return input, nil
}

// addValue makes a value the content of an input: the files of its artifacts, or else its text.
func (r *fileRenderer) addValue(input *renderedInput, value ref.Val) error {
	if expr.IsFiles(value) {
		// A reference says only that there are artifacts somewhere in the value. If they are beside other fields of an
		// object, the value is written as JSON like any other, and that shows only once it is loaded.
		loaded, err := r.vars.Load(value)
		if err != nil {
			return err
		}
		if expr.IsFiles(loaded) {
			artifact := expr.AsArtifact(loaded)
			input.IsDir = artifact == nil || artifact.Folder
			return r.addArtifacts(input, "", loaded)
		}
	}
	if input.SubPath != "" {
		return fmt.Errorf("subPath: the value is %s, and only an artifact has files within it", expr.Describe(value))
	}
	part, err := r.newTextPart(value)
	input.Parts = []runner.Part{part}
	return err
}

// addArtifacts adds an artifact to an input, at a relative path. For a list, it adds each artifact under its index,
// and for a map under its key. A null, such as the output of a failed item, leaves its name unused.
func (r *fileRenderer) addArtifacts(input *renderedInput, entry string, value ref.Val) error {
	artifact := expr.AsArtifact(value)
	list, isList := value.(traits.Lister)
	switch {
	case artifact != nil && artifact.Blob != nil:
		input.Parts = append(input.Parts, runner.Part{Entry: entry, Artifact: new(protocol.Blob(*artifact.Blob))})
	case artifact != nil:
		if errs := location.CheckRendered(artifact.Location, nil); errs != nil {
			return errs.ToAggregate()
		}
		input.Parts = append(input.Parts, runner.Part{Entry: entry, Location: r.encodeLocation(artifact.Location)})
	case isList:
		for i := range list.Size().(types.Int) {
			if err := r.addArtifacts(input, path.Join(entry, strconv.Itoa(int(i))), list.Get(i)); err != nil {
				return err
			}
		}
	case expr.IsFiles(value):
		return r.addArtifactsByKey(input, entry, expr.MapEntries(value))
	case value != types.NullValue:
		return fmt.Errorf("entry %s is %s, in a list of artifacts: make it an input of its own",
			entry, expr.Describe(value))
	}
	return nil
}

func (r *fileRenderer) addArtifactsByKey(input *renderedInput, entry string, byKey map[string]ref.Val) error {
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		if key == "" || key == "." || key == ".." || strings.ContainsAny(key, "/\x00") || len(key) > maxFileNameSize {
			return fmt.Errorf("the key %.80q cannot name a file: use up to 255 bytes without a slash", key)
		}
		if err := r.addArtifacts(input, path.Join(entry, key), byKey[key]); err != nil {
			return err
		}
	}
	return nil
}

// newTextPart returns a value's text, or a reference to it in the gateway if the plan has no room for it.
func (r *fileRenderer) newTextPart(value ref.Val) (runner.Part, error) {
	if reference := expr.AsRef(value); reference != nil {
		return runner.Part{Value: new(protocol.Blob(reference.Blob))}, nil
	}
	text, err := expr.ToText(value)
	if err != nil {
		return runner.Part{}, err
	}
	if r.inlineTextSize+len(text) <= maxInlineTextSize {
		r.inlineTextSize += len(text)
		return runner.Part{Text: text}, nil
	}
	blob, err := r.vars.Save([]byte(text))
	return runner.Part{Value: new(protocol.Blob(blob))}, err
}

// renderOutputs returns the outputs that the runner must read from files or standard output.
func (r *fileRenderer) renderOutputs(declared []v1alpha1.Output) ([]runner.Output, error) {
	var fileOutputs []runner.Output
	for _, output := range declared {
		if output.Value != nil {
			continue
		}
		rendered, err := r.renderOutput(output)
		if err != nil {
			return nil, fmt.Errorf("output %s: %w", output.Name, err)
		}
		fileOutputs = append(fileOutputs, rendered)
	}
	return fileOutputs, nil
}

func (r *fileRenderer) renderOutput(output v1alpha1.Output) (runner.Output, error) {
	rendered := runner.Output{Name: output.Name, Type: string(output.Type), Retain: output.Retain}
	if !output.Stdout {
		filePath, err := r.renderPath("path", outputPath(output), checkNotEmpty)
		if err != nil {
			return rendered, err
		}
		rendered.Path = filePath
	}
	if output.To != nil {
		destination, err := location.Render(output.To, r.vars)
		if err != nil {
			return rendered, err
		}
		rendered.To = r.encodeLocation(destination)
	}
	return rendered, nil
}

// outputPath returns the unrendered path of the file that an output is read from.
func outputPath(output v1alpha1.Output) string {
	return cmp.Or(output.Path, "$"+podenv.Outputs+"/"+output.Name)
}

func checkNotEmpty(filePath string) error {
	if filePath == "" {
		return errors.New("it is empty")
	}
	return nil
}

// renderPath renders a field that holds a path, and checks the result.
func (r *fileRenderer) renderPath(fieldName, text string, check func(string) error) (string, error) {
	rendered, err := r.vars.Render(text, guardPath)
	if err == nil {
		err = check(rendered)
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w", fieldName, err)
	}
	return rendered, nil
}

// guardPath refuses a value with `..` that is inserted after the start of a path, as in "/data/${{ params.name }}".
// A value that is the start of the path may be anything.
func guardPath(insertion expr.Insertion) (string, error) {
	isRaw := insertion.Expr.OuterFunction == expr.FuncRaw
	if insertion.Before != "" && !isRaw && slices.Contains(strings.Split(insertion.Text, "/"), "..") {
		return "", fmt.Errorf("%s gives %.80q, which climbs out of its folder: wrap it in raw() if that is meant",
			insertion.Expr, insertion.Text)
	}
	return insertion.Text, nil
}

// encodeLocation returns a rendered location as the runner gets it, and records the Secret that it needs.
func (r *fileRenderer) encodeLocation(rendered *v1alpha1.Location) *runner.Location {
	spec, _ := json.Marshal(rendered) // Strings and numbers always encode.
	encoded := &runner.Location{Spec: spec}
	if secret := rendered.Secret(); secret != nil {
		r.secretNames = append(r.secretNames, secret.Name)
		encoded.Secret = secretVolumeName(secret.Name)
	}
	return encoded
}
