package suggest

import (
	"strings"
	"testing"
)

func TestAdvice(t *testing.T) {
	for _, c := range []struct{ name, candidates, want string }{
		{"verison", "region version", `did you mean "version"?`},
		{"nmae", "name image", `did you mean "name"?`},
		{"URL", "url uid", `did you mean "url"?`},
		{"test-3", "test-2 test-1", `did you mean "test-1"?`},
		{"test-3", "test-1 test-2", `did you mean "test-1"?`},
		{"x", "b a", "use one of: a, b"},
		{"deploy", "test build", "use one of: build, test"},
		{strings.Repeat("a", 1000), "a", "use one of: a"},
		{"x", "", "none is declared"},
		{"x", strings.Repeat("a ", 50), "use one of: " + strings.Repeat("a, ", 20) + "..."},
	} {
		if got := Advice(c.name, strings.Fields(c.candidates)); got != c.want {
			t.Errorf("%.20s among %s: got %s, want %s", c.name, c.candidates, got, c.want)
		}
	}
}
