// Package gosyntax finds Go's own formatting in a message that is meant for users. Tests of error messages use it.
package gosyntax

import (
	"regexp"
	"strings"
)

var pattern = regexp.MustCompile(strings.Join([]string{
	`&\{|&\w+\.\w+\{`,                           // a pointer, printed with %v or %#v
	`map\[|\[\]\*?\w+[.{ ]`,                     // a map or a slice
	`interface ?\{\}`,                           // the empty interface
	`<nil>|0xc0\w+|%!\w`,                        // nil, an address, or a wrong verb
	`\bGo (struct|value)\b`,                     // an error from encoding/json
	`\b(v1\w*|types|ref|expr|strconv)\.[A-Z]\w`, // a qualified name
	`\*\w+\.\w+|\bexpr\.[a-z]\w+`,               // a pointer type, or an unexported type
}, "|"))

// Find returns the first piece of Go syntax in a message, or "" if it has none.
func Find(message string) string { return pattern.FindString(message) }
