package compile

import (
	"fmt"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/suggest"
)

// checker collects the errors in a spec. It also collects what the expressions that it checks read, which is how the
// compiler finds the dependencies between stages.
type checker struct {
	errs field.ErrorList
	// reads holds what has been read since the last call of takeReads.
	reads expr.Reads
	// expressions holds the expressions that have been checked since the check of the current stage began.
	expressions []placedExpression
	// quiet is true for a checker that is used only to find types and reads. It does not build expression errors.
	quiet bool
	// inEmptyLoop is true while checking the workload of a loop that has no items, so that `item` has no type.
	inEmptyLoop bool
	// canUseFiles is true while checking a field whose stage can have `inputs` and file outputs for it. It is false
	// for a sidecar, for example. Advice about files depends on it.
	canUseFiles bool
}

// maxErrors is more errors than a user is ever shown.
const maxErrors = 200

// hasEnoughErrors reports whether further errors may be dropped. Checks ask before they build an error that is
// costly, such as one that suggests a name.
func (c *checker) hasEnoughErrors() bool { return len(c.errs) >= maxErrors }

// invalid returns an error that does not repeat the field's value, which may be a whole script.
func invalid(path *field.Path, detail string) *field.Error {
	return field.Invalid(path, field.OmitValueType{}, detail)
}

func (c *checker) invalidf(path *field.Path, format string, args ...any) {
	c.errs = append(c.errs, invalid(path, fmt.Sprintf(format, args...)))
}

func (c *checker) required(path *field.Path, advice string) {
	c.errs = append(c.errs, field.Required(path, advice))
}

// report records err, which may be nil. If err joins several errors, it records each one.
func (c *checker) report(path *field.Path, err error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, inner := range joined.Unwrap() {
			c.report(path, inner)
		}
	} else if err != nil && !c.quiet && !c.hasEnoughErrors() {
		c.errs = append(c.errs, invalid(path, err.Error()))
	}
}

// takeReads returns what has been read since its last call.
func (c *checker) takeReads() expr.Reads {
	reads := sortAndDeduplicate(c.reads)
	c.reads = nil
	return reads
}

func sortAndDeduplicate(reads expr.Reads) expr.Reads {
	slices.SortFunc(reads, slices.Compare)
	return slices.CompactFunc(reads, slices.Equal)
}

// extendPath appends a suffix such as `[2].name` to a path.
func extendPath(path *field.Path, suffix string) *field.Path {
	return field.NewPath(path.String() + suffix)
}

// optionalFields lists some fields of a block by their JSON names, and says for each whether it is set.
type optionalFields []struct {
	name  string
	isSet bool
}

// namesOfSet returns the names of the fields that are set.
func (fields optionalFields) namesOfSet() []string {
	var setNames []string
	for _, f := range fields {
		if f.isSet {
			setNames = append(setNames, f.name)
		}
	}
	return setNames
}

// refuseFields reports the same error for each of the fields under path that is set.
func (c *checker) refuseFields(path *field.Path, detail string, fields optionalFields) {
	for _, name := range fields.namesOfSet() {
		c.errs = append(c.errs, invalid(path.Child(name), detail))
	}
}

const maxNameLength = 63

// shorten cuts an invalid name down to a length that an error can repeat.
func shorten(name string) string { return names.Truncate(name, 2*maxNameLength) }

var (
	identifierPattern = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	celKeywords       = []string{"true", "false", "null", "in"}
)

// checkIdentifier checks a name that an expression must be able to select, such as that of a param or an output.
func (c *checker) checkIdentifier(name string, path *field.Path) {
	switch {
	case name == "":
		c.required(path, "give it a name")
	case !identifierPattern.MatchString(name) || len(name) > maxNameLength:
		c.invalidf(path, "%q is not an identifier: use up to 63 letters, digits and _, and do not start with a digit",
			shorten(name))
	case slices.Contains(celKeywords, name):
		c.invalidf(path, "%q is a keyword in expressions: choose another name", name)
	}
}

func (c *checker) checkDNSLabel(name string, path *field.Path) {
	if name == "" {
		c.required(path, "give it a name")
	} else if validation.IsDNS1123Label(name) != nil {
		c.invalidf(path, "%q is not a DNS label: use up to 63 lower-case letters, digits and dashes, "+
			"with no dash at either end", shorten(name))
	}
}

// checkObjectName checks the name of a Kubernetes object. It accepts an empty name.
func (c *checker) checkObjectName(name string, path *field.Path) {
	if name != "" && validation.IsDNS1123Subdomain(name) != nil {
		c.invalidf(path, "%q cannot name an object: use lower-case letters, digits, dashes and dots", shorten(name))
	}
}

// nameSet maps each name in a list to the path where it was first used.
type nameSet map[string]*field.Path

// checkUnique adds a name to seen and returns true, or reports it as a duplicate and returns false.
func (c *checker) checkUnique(seen nameSet, name string, path *field.Path) bool {
	if firstPath, isTaken := seen[name]; isTaken && name != "" {
		duplicate := field.Duplicate(path, name)
		duplicate.Detail = fmt.Sprintf("%s has that name; rename one of them", firstPath)
		c.errs = append(c.errs, duplicate)
		return false
	}
	seen[name] = path
	return true
}

// checkOneOf checks that a field is empty or has one of the allowed values, and reports whether it is valid.
func checkOneOf[T ~string](c *checker, value T, path *field.Path, allowed ...T) bool {
	if value == "" || slices.Contains(allowed, value) {
		return true
	}
	choices := make([]string, len(allowed))
	for i, choice := range allowed {
		choices[i] = string(choice)
	}
	c.invalidf(path, "%q is not supported: %s",
		names.Truncate(string(value), maxNameLength), suggest.Advice(string(value), choices))
	return false
}

// checkLiteralOneOf is checkOneOf for a field that may hold an expression instead.
func checkLiteralOneOf[T ~string](c *checker, value T, path *field.Path, allowed ...T) {
	if !expr.HasExpr(string(value)) {
		checkOneOf(c, value, path, allowed...)
	}
}
