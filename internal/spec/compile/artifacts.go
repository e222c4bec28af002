package compile

import (
	"cmp"
	"encoding/json"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/interpolate"
	"windlass.dev/windlass/internal/spec/kinds"
	"windlass.dev/windlass/internal/spec/location"
	"windlass.dev/windlass/internal/spec/podenv"
	"windlass.dev/windlass/internal/spec/podpatch"
)

// checkInputs checks a stage's `inputs`, which are at path.
func (c *checker) checkInputs(work *v1alpha1.Work, path *field.Path, scope *expr.Shape) {
	switch {
	case work.Inputs == nil || kinds.Of(work).HasFiles || work.WorkloadKind() == "":
		// Inputs are allowed, or the missing workload is the mistake.
	case work.Plugin != nil:
		c.checkPluginInputs(work.Inputs, path, scope)
		return
	case work.Uses != nil:
		c.invalidf(path,
			"declare them in what the stage uses, and pass each through a param, of type artifact for files")
	default:
		c.invalidf(path, "only a container or steps can be given files: remove this")
	}
	c.canUseFiles = kinds.Of(work).HasFiles
	defer func() { c.canUseFiles = false }()

	seen := nameSet{}
	indexByDestination := map[string]int{}
	for i := range work.Inputs {
		input, inputPath := &work.Inputs[i], path.Index(i)
		c.checkIdentifier(input.Name, inputPath.Child("name"))
		c.checkUnique(seen, input.Name, inputPath.Child("name"))
		if input.Path != "" {
			c.checkText(input.Path, inputPath.Child("path"), scope, podpatch.CheckInputPath)
		}
		destination := filepath.Clean(cmp.Or(input.Path, "$"+podenv.Inputs+"/"+input.Name))
		if other, isTaken := indexByDestination[destination]; isTaken && work.Inputs[other].Name != input.Name {
			c.invalidf(inputPath.Child("path"), "%s is the same: give each input a path of its own",
				path.Index(other).Child("path"))
		}
		indexByDestination[destination] = i
		c.checkWorkspacePath(work, input.Path, inputPath.Child("path"))
		if input.Mode != nil && (*input.Mode < 0 || *input.Mode > int32(fs.ModePerm)) {
			c.invalidf(inputPath.Child("mode"), "%d is not a mode: write one in octal, such as 0644 or 0755",
				*input.Mode)
		}
		c.checkText(input.SubPath, inputPath.Child("subPath"), scope, podpatch.CheckSubPath)
		c.checkInputSource(input, inputPath, scope)
	}
}

// checkWorkspacePath refuses a file in $WORKSPACE unless the work has `steps`.
func (c *checker) checkWorkspacePath(work *v1alpha1.Work, file string, path *field.Path) {
	if strings.HasPrefix(file, "$"+podenv.Workspace) && work.Steps == nil {
		c.invalidf(path, "only steps have a $WORKSPACE: choose another path")
	}
}

// checkInputSource checks that an input has either a value or a location.
func (c *checker) checkInputSource(input *v1alpha1.Input, path *field.Path, scope *expr.Shape) {
	hasLocation := input.IsSet()
	switch {
	case input.Value == nil && !hasLocation:
		c.required(path, "give it a value, or one of s3, gcs, azure, http and git")
	case input.Value == nil:
		c.checkLocation(&input.Location, path, scope)
	case hasLocation || input.Archive != "":
		c.invalidf(path, "an input has one source: keep only the value, or the location")
	default:
		typ := c.checkValue(*input.Value, "", path.Child("value"), scope)
		mayBeFiles := []v1alpha1.ValueType{"", v1alpha1.TypeArtifact, v1alpha1.TypeArray, v1alpha1.TypeObject}
		if input.SubPath != "" && !slices.Contains(mayBeFiles, typ) {
			c.invalidf(path.Child("subPath"), "the value is %s, and only an artifact has files within it: remove this",
				expr.TypeWithArticle(typ))
		}
	}
}

func (c *checker) checkLocation(declared *v1alpha1.Location, path *field.Path, scope *expr.Shape) {
	c.errs = append(c.errs, location.Check(declared, path)...)
	for _, f := range location.Fields(declared, path) {
		c.checkText(*f.Text, f.Path, scope, f.Check)
	}
}

// checkLocationParam checks the value of an artifact param, if that is written as a location or a list of them.
// The caller has checked its expressions.
func (c *checker) checkLocationParam(value v1alpha1.Value, path *field.Path) {
	var entries []v1alpha1.Value
	if json.Unmarshal(value.Raw, &entries) == nil {
		for i, entry := range entries {
			c.checkLocationParam(entry, path.Index(i))
		}
		return
	}
	var declared v1alpha1.Location
	if json.Unmarshal(value.Raw, &declared) != nil || !declared.IsSet() {
		return
	}
	c.errs = append(c.errs, location.Check(&declared, path)...)
	for _, f := range location.Fields(&declared, path) {
		if !expr.HasExpr(*f.Text) {
			c.report(f.Path, f.Validate())
		} else if f.Guard != nil {
			c.checkURLIsEscaped(f)
		}
	}
}

// checkURLIsEscaped checks a URL inside a param's value. A param is rendered as plain JSON, without the field's Guard,
// so the author has to escape each expression that does not start the URL.
func (c *checker) checkURLIsEscaped(url interpolate.Field) {
	template, _ := expr.ParseTemplate(*url.Text)
	for i, part := range template {
		if i == 0 || part.Expr == nil {
			continue
		}
		if part.Expr.OuterFunction != expr.FuncRaw && part.Expr.OuterFunction != expr.FuncURLEscape {
			c.invalidf(url.Path, "%s could change the rest of the URL: wrap it in urlEscape(), "+
				"or in raw() if that is meant", part.Expr)
		}
	}
}

// checkArtifactOutput checks the fields of an output that apply only to artifacts: `retain` and `to`.
func (c *checker) checkArtifactOutput(
	work *v1alpha1.Work, output v1alpha1.Output, path *field.Path, scope *expr.Shape,
) {
	// An artifact output with a `value` only passes on an artifact that exists already.
	createsArtifact := output.Type == v1alpha1.TypeArtifact && output.Value == nil
	hasFiles := kinds.Of(work).HasFiles
	if createsArtifact && output.Stdout {
		advice := "remove this"
		if hasFiles {
			advice = `redirect the output, as in > "$OUTPUTS/` + output.Name + `"`
		}
		c.invalidf(path.Child("stdout"), "an artifact is a file or a folder: %s", advice)
	}
	if createsArtifact && hasFiles {
		if output.To != nil {
			c.checkLocation(output.To, path.Child("to"), scope)
		}
		if output.To != nil && output.To.Git != nil {
			c.invalidf(path.Child("to", "git"), "a repository can only be read: push from a step")
		}
		return
	}
	advice := "remove this"
	if hasFiles && output.Value == nil && !output.Stdout {
		advice = "set the type, or remove this"
	}
	isResponseBody := createsArtifact && kinds.Request(work) != nil
	c.refuseFields(path, "this is for an output of type artifact that a container writes: "+advice, optionalFields{
		{"retain", output.Retain && !isResponseBody},
		{"to", output.To != nil},
	})
}

// checkCache checks a stage's `cache`, if it has one.
func (c *checker) checkCache(node *Node, scope *expr.Shape) {
	cache, path := node.Cache, node.path.Child("cache")
	if cache == nil {
		return
	}
	c.checkText(cache.Key, path.Child("key"), scope, nil)
	c.checkTimeout(cache.MaxAge, path.Child("maxAge"), scope)
	innermost := node.innermost()
	refusal := kinds.Of(&innermost.Work).Refusals.Cache
	switch {
	case node.IsDaemon():
		c.invalidf(path, "a daemon has to be up for the stages that need it: remove this")
	case refusal != "":
		c.invalidf(path, "%s", refusal)
	case cache.Key == "" && node.isStandalone() && node.Uses != nil:
		c.required(path.Child("key"), "a Stage alone does not know the definitions that it uses: give a key")
	}
	for _, input := range innermost.Inputs {
		mayBeCommit := input.Git != nil && expr.HasExpr(input.Git.Revision) // The run checks it once it is rendered.
		if cache.Key == "" && input.IsSet() && !mayBeCommit && location.MayChange(&input.Location) {
			c.required(path.Child("key"), "the content of input "+input.Name+" is not known before it is fetched: "+
				"give a key, or fetch it in an earlier stage")
		}
	}
}
