package v1alpha1

// Input is a file or a folder that is in place when a stage's command starts. It has a `value` or a location.
type Input struct {
	// Name is an identifier.
	Name string `json:"name"`
	// Path is where it is put, `$INPUTS/NAME` by default.
	// +optional
	Path string `json:"path,omitempty"`
	// Mode replaces the permissions of the file, or of every file in the folder.
	// +optional
	Mode *int32 `json:"mode,omitempty"`
	// SubPath takes only one file or folder from within an artifact or a location.
	// +optional
	SubPath string `json:"subPath,omitempty"`
	// Optional lets the stage start without it, if it is absent.
	// +optional
	Optional bool `json:"optional,omitempty"`
	// Value is text, any other value, which is written as JSON, or an artifact. A list of artifacts
	// arrives as `0`, `1` and so on in a folder.
	// +optional
	Value *Value `json:"value,omitempty"`

	Location `json:",inline"`
}
