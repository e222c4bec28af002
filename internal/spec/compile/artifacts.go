package compile

import (
	"cmp"
	"encoding/json"
	"io/fs"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/kinds"
	"windlass.dev/windlass/internal/spec/location"
	"windlass.dev/windlass/internal/spec/podenv"
	"windlass.dev/windlass/internal/spec/podpatch"
)

func (c *checker) checkInputs(work *v1alpha1.Work, path *field.Path, scope *expr.Shape) {
	switch {
	case work.Inputs == nil || kinds.Of(work).HasFiles || work.WorkloadKind() == "":
	case work.Uses != nil:
		c.invalidf(path, "declare them in what the stage uses, and pass each through a param, of type artifact for files")
	default:
		c.invalidf(path, "only a container or steps can be given files: remove this")
	}
	names, paths := nameSet{}, map[string]int{}
	for i := range work.Inputs {
		input, at := &work.Inputs[i], path.Index(i)
		c.checkIdentifier(input.Name, at.Child("name"))
		c.checkUnique(names, input.Name, at.Child("name"))
		if input.Path != "" {
			c.checkText(input.Path, at.Child("path"), scope, podpatch.CheckInputPath)
		}
		place := filepath.Clean(cmp.Or(input.Path, "$"+podenv.Inputs+"/"+input.Name))
		if first, taken := paths[place]; taken && work.Inputs[first].Name != input.Name {
			c.invalidf(at.Child("path"), "%s is the same: give each input a path of its own", path.Index(first).Child("path"))
		}
		paths[place] = i
		c.checkWorkspacePath(work, input.Path, at.Child("path"))
		if input.Mode != nil && (*input.Mode < 0 || *input.Mode > int32(fs.ModePerm)) {
			c.invalidf(at.Child("mode"), "%d is not a mode: write one in octal, such as 0644 or 0755", *input.Mode)
		}
		c.checkText(input.SubPath, at.Child("subPath"), scope, podpatch.CheckSubPath)
		c.checkInputSource(input, at, scope)
	}
}

func (c *checker) checkWorkspacePath(work *v1alpha1.Work, file string, path *field.Path) {
	if strings.HasPrefix(file, "$"+podenv.Workspace) && work.Steps == nil {
		c.invalidf(path, "only steps have a $WORKSPACE: choose another path")
	}
}

func (c *checker) checkInputSource(input *v1alpha1.Input, path *field.Path, scope *expr.Shape) {
	switch {
	case input.Value == nil && !input.IsSet():
		c.required(path, "give it a value, or one of s3, gcs, azure, http and git")
	case input.Value == nil:
		c.checkLocation(&input.Location, path, scope)
	case input.IsSet() || input.Archive != "":
		c.invalidf(path, "an input has one source: keep only the value, or the location")
	default:
		typ := c.checkValue(*input.Value, "", path.Child("value"), scope)
		if input.SubPath != "" && typ != "" && typ != v1alpha1.TypeArtifact && typ != v1alpha1.TypeArray {
			c.invalidf(path.Child("subPath"), "the value is %s, and only an artifact has files within it: remove this", expr.TypeWithArticle(typ))
		}
	}
}

func (c *checker) checkLocation(declared *v1alpha1.Location, path *field.Path, scope *expr.Shape) {
	c.errs = append(c.errs, location.Check(declared, path)...)
	location.Walk(declared, path, func(at *field.Path, text *string, rule func(string) error) { c.checkText(*text, at, scope, rule) })
}

// checkLocationParam checks a location that is written as the value of an artifact param. That is rendered
// as any value is, so nothing escapes what goes into its URL.
func (c *checker) checkLocationParam(value v1alpha1.Value, path *field.Path) {
	var declared v1alpha1.Location
	if json.Unmarshal(value.Raw, &declared) != nil || !declared.IsSet() {
		return
	}
	c.errs = append(c.errs, location.Check(&declared, path)...)
	location.Walk(&declared, path, func(at *field.Path, text *string, rule func(string) error) {
		if !expr.HasExpr(*text) {
			c.report(at, rule(*text))
		} else if template, _ := expr.ParseTemplate(*text); strings.HasSuffix(at.String(), ".url") {
			for i, part := range template {
				if part.Expr != nil && (i > 0 || part.Text != "") && part.Expr.OuterFunction != expr.FuncRaw && part.Expr.OuterFunction != expr.FuncURLEscape {
					c.invalidf(at, "%s could change the rest of the URL: wrap it in urlEscape(), or in raw() if that is meant", part.Expr)
				}
			}
		}
	})
}

// checkArtifactOutput checks what only an output that is a container's file or folder can have.
func (c *checker) checkArtifactOutput(work *v1alpha1.Work, output v1alpha1.Output, path *field.Path, scope *expr.Shape) {
	made := output.Type == v1alpha1.TypeArtifact && output.Value == nil
	if made && output.Stdout {
		c.invalidf(path.Child("stdout"), `an artifact is a file or a folder: redirect the output, as in > "$OUTPUTS/%s"`, output.Name)
	}
	if !made || !kinds.Of(work).HasFiles {
		for _, misplaced := range namesOfSet(optionalField{"retain", output.Retain && (!made || kinds.Request(work) == nil)}, optionalField{"to", output.To != nil}) {
			c.invalidf(path.Child(misplaced), "this is for an output of type artifact that a container writes: set the type, or remove this")
		}
	} else if output.To != nil {
		if c.checkLocation(output.To, path.Child("to"), scope); output.To.Git != nil {
			c.invalidf(path.Child("to", "git"), "a repository can only be read: push from a step")
		}
	}
}

func (c *checker) checkCache(node *Node, scope *expr.Shape) {
	cache, path := node.Cache, node.path.Child("cache")
	if cache == nil {
		return
	}
	c.checkText(cache.Key, path.Child("key"), scope, nil)
	c.checkTimeout(cache.MaxAge, path.Child("maxAge"), scope)
	last := node.innermost()
	refusal := kinds.Of(&last.Work).Refusals.Cache
	switch {
	case node.IsDaemon():
		c.invalidf(path, "a daemon has to be up for the stages that need it: remove this")
	case refusal != "":
		c.invalidf(path, "%s", refusal)
	case cache.Key == "" && node.plan.key == standaloneKey && node.Uses != nil:
		c.required(path.Child("key"), "a Stage alone does not know the definitions that it uses: give a key")
	}
	for _, input := range last.Inputs {
		computed := input.Git != nil && expr.HasExpr(input.Git.Revision)
		if cache.Key == "" && input.IsSet() && !computed && location.MayChange(&input.Location) {
			c.required(path.Child("key"), "the content of input "+input.Name+" is not known before it is fetched: give a key, or fetch it in an earlier stage")
		}
	}
}
