package interpolate

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/internal/spec/expr"
)

// Field is one string of a block that may hold expressions. Packages httpcall, location and resource each list the
// Fields of their block once. The compiler checks that list, and RenderFields renders it.
type Field struct {
	Path *field.Path
	// Text points to the string inside the block.
	Text *string
	// Check validates the string once it has no expressions in it. If it is nil, any text is valid.
	Check func(string) error
	// Guard keeps each value from changing the meaning of the text around it. It may be nil.
	Guard expr.Guard
}

// Validate applies Check to the field's current text.
func (f Field) Validate() error {
	if f.Check == nil {
		return nil
	}
	return f.Check(*f.Text)
}

// RenderFields renders and validates each field in place, and returns the first error with its path. It continues
// after an error, so that a store which fetches in the background is asked for all the large values at once.
func RenderFields(fields []Field, vars expr.Vars) error {
	var firstErr error
	for _, f := range fields {
		if err := f.render(vars); err != nil && firstErr == nil {
			firstErr = fmt.Errorf("%s: %w", f.Path, err)
		}
	}
	return firstErr
}

func (f Field) render(vars expr.Vars) error {
	var guards []expr.Guard
	if f.Guard != nil {
		guards = append(guards, f.Guard)
	}
	rendered, err := vars.Render(*f.Text, guards...)
	*f.Text = rendered
	if err != nil {
		return err
	}
	return f.Validate()
}
