package runtree

import (
	"errors"
	"fmt"
)

// UserError is an error in what the user asked for, such as a misspelt stage name, as opposed to a failure of the
// cluster. The CLI exits with code 2 for it, and the UI answers with a 4xx status.
type UserError struct{ error }

// UserErrorf formats a UserError.
func UserErrorf(format string, args ...any) error {
	return UserError{fmt.Errorf(format, args...)}
}

// notFoundError marks a UserError that names a run or a Workflow which does not exist.
type notFoundError struct{ error }

func notFoundErrorf(format string, args ...any) error {
	return UserError{notFoundError{fmt.Errorf(format, args...)}}
}

// IsNotFound reports whether an error says that there is no such run or Workflow.
func IsNotFound(err error) bool {
	userError, found := errors.AsType[UserError](err)
	return found && errors.As(userError.error, new(notFoundError))
}
