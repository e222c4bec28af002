package strictjson

import (
	"regexp"
	"strings"
)

// RewordError rewrites the messages in which the API server, or a JSON or YAML library, prints Go types and values.
// For example, `expected string, got &value.valueUnstructured{Value:8080}` becomes `must be a string, not 8080: quote
// it`. The result wraps err. RewordError returns err itself if there is nothing to rewrite, and nil for nil.
func RewordError(err error) error {
	if err == nil {
		return nil
	}
	message := err.Error()
	for _, rule := range rewordRules {
		message = rule.pattern.ReplaceAllStringFunc(message, func(match string) string {
			return rule.reword(rule.pattern.FindStringSubmatch(match))
		})
	}
	if message == err.Error() {
		return err
	}
	return &rewordedError{message: message, cause: err}
}

type rewordedError struct {
	message string
	cause   error
}

func (e *rewordedError) Error() string { return e.message }
func (e *rewordedError) Unwrap() error { return e.cause }

// rewordRules pairs each known message with a function that rewrites it, given the pattern's submatches.
var rewordRules = []struct {
	pattern *regexp.Regexp
	reword  func(match []string) string
}{
	{
		// The API server says this about a server-side apply. Each mistake is on a line of its own.
		regexp.MustCompile(`expected (string|boolean|list|map|numeric|any scalar)(?: \(int or float\))?, got (.*)`),
		func(match []string) string { return describeMismatch(describeType(match[1]), describeValue(match[2])) },
	},
	{
		// encoding/json says this, and the API server passes it on for a create or a patch.
		regexp.MustCompile(`(?:json: )?cannot unmarshal (\w+)(?: \S+)? into Go ` +
			`(?:value|struct field [^.\s]*\.(\S+)) of type ([\w.*\[\]]+(?: \{\})?)`),
		func(match []string) string {
			return strings.TrimSpace(match[2] + " " + describeMismatch(describeType(match[3]), describeType(match[1])))
		},
	},
	{
		// YAML reads an unquoted {{ x }} as a map whose key is another map.
		regexp.MustCompile(`(?:invalid map key|unsupported map key of type): .*`),
		func([]string) string { return "a key must be a string: quote any value that starts with { or [" },
	},
}

const (
	aString  = "a string"
	aNumber  = "a number"
	aList    = "a list"
	aMap     = "a map of fields"
	aBoolean = "true or false"
)

func describeMismatch(expected, actual string) string {
	switch {
	case expected == "" || expected == actual: // such as 1.5 for an integer
		return "cannot be " + actual + " of this form"
	case expected == aString && actual != aList && actual != aMap:
		return "must be a string, not " + actual + ": quote it, or convert it with string() in an expression"
	}
	return "must be " + expected + ", not " + actual
}

var numberTypePattern = regexp.MustCompile(`^(u?int|float)\d*$`)

// describeType translates the name of a type in Go, in JSON or in a schema. It returns "" for a named Go type, which
// could be anything.
func describeType(name string) string {
	switch {
	case name == "string" || name == "[]uint8": // Bytes are written in base64.
		return aString
	case name == "bool" || name == "boolean":
		return aBoolean
	case name == "number" || name == "numeric" || numberTypePattern.MatchString(name):
		return aNumber
	case name == "list" || name == "array" || strings.HasPrefix(name, "["):
		return aList
	case name == "map" || name == "object" || strings.HasPrefix(name, "map["):
		return aMap
	case name == "any scalar":
		return "a string, a number or a boolean"
	}
	return ""
}

// wrappedValuePattern matches a value that the API server has printed with %#v or %v, and captures what is inside.
var wrappedValuePattern = regexp.MustCompile(`^&(?:value\.\w+\{Value:|\{)(.*)\}$`)

// describeValue translates what follows "got" in the API server's message, which is a value or the name of a type.
func describeValue(printed string) string {
	match := wrappedValuePattern.FindStringSubmatch(printed)
	if match == nil {
		if name := describeType(printed); name != "" {
			return name
		}
		return printed
	}
	value := match[1]
	if strings.HasPrefix(value, "[") || strings.HasPrefix(value, "map[") {
		return describeType(value)
	}
	return value
}
