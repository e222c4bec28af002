package v1alpha1

import (
	"encoding/json"
	"errors"
	"strconv"
)

// ValueType is the type of a param or an output.
// +kubebuilder:validation:Enum=string;integer;number;boolean;array;object;artifact
type ValueType string

// The value types.
const (
	TypeString  ValueType = "string"
	TypeInteger ValueType = "integer"
	TypeNumber  ValueType = "number"
	TypeBoolean ValueType = "boolean"
	TypeArray   ValueType = "array"
	TypeObject  ValueType = "object"
	// TypeArtifact is a file or a folder, which reaches a stage as one of its `inputs`.
	TypeArtifact ValueType = "artifact"
)

// Value is any JSON value. It is kept as text, so integers stay exact.
// +kubebuilder:validation:Type=""
// +kubebuilder:pruning:PreserveUnknownFields
type Value struct {
	Raw []byte `json:"-"`
}

// MarshalJSON writes the value as it is, except for the numbers that need KeyNumber.
func (v Value) MarshalJSON() ([]byte, error) {
	if len(v.Raw) == 0 {
		return []byte("null"), nil
	}
	return quoteNumbers(v.Raw), nil
}

// UnmarshalJSON keeps a copy of the text, with a plain number in the place of each object that has KeyNumber.
func (v *Value) UnmarshalJSON(data []byte) error {
	v.Raw = unquoteNumbers(data)
	return nil
}

// Values maps names to values. A field of this type has no schema, because the API server would otherwise drop nulls.
type Values map[string]Value

// TypedValue is a value with its declared type. JSON alone would lose the type: the number 1.0 comes back as 1.
// +kubebuilder:pruning:PreserveUnknownFields
type TypedValue struct {
	// Type is the declared type. Without one, the type is that of the JSON.
	// +optional
	Type ValueType `json:"type,omitempty"`
	// Value is left out when the value is absent.
	// +optional
	// +nullable
	Value Value `json:"value,omitzero"`
}

// Condition is a boolean expression, with or without `${{ }}`, or a literal boolean.
// +kubebuilder:validation:Type=""
// +kubebuilder:pruning:PreserveUnknownFields
type Condition string

// UnmarshalJSON accepts a string or a boolean.
func (c *Condition) UnmarshalJSON(data []byte) error {
	var literal bool
	if json.Unmarshal(data, &literal) == nil {
		*c = Condition(strconv.FormatBool(literal))
		return nil
	}
	if json.Unmarshal(data, (*string)(c)) != nil {
		return errors.New("must be an expression in a string, or true or false")
	}
	return nil
}

// Quantity is a Kubernetes quantity such as `250m`, `64Mi` or `2`, or an expression that gives one.
type Quantity string

// UnmarshalJSON accepts a string or a number.
func (q *Quantity) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(q)) == nil {
		return nil
	}
	if json.Unmarshal(data, (*json.Number)(q)) != nil {
		return errors.New("must be a quantity, such as 250m or 64Mi")
	}
	return nil
}
