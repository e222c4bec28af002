package v1alpha1

// Input is a file or a folder that is put in place before a stage's command starts.
// Its content comes either from `value` or from a location.
type Input struct {
	// Name identifies the input. It has letters, digits and underscores.
	Name string `json:"name"`
	// Path is where the input is put. The default is `$INPUTS/NAME`.
	// +optional
	Path string `json:"path,omitempty"`
	// Mode replaces the permissions of the file, or of every file in the folder.
	// +optional
	Mode *int32 `json:"mode,omitempty"`
	// SubPath takes only one file or folder from within an artifact or a location.
	// +optional
	SubPath string `json:"subPath,omitempty"`
	// Optional lets the stage start without this input if its source does not exist.
	// +optional
	Optional bool `json:"optional,omitempty"`
	// Value is the content. A string is written as it is, an artifact as its files, and any other value as JSON.
	// A list of artifacts arrives as a folder with the entries `0`, `1` and so on.
	// +optional
	Value *Value `json:"value,omitempty"`

	Location `json:",inline"`
}
