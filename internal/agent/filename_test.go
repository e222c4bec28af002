package agent

import (
	"net/http"
	"testing"
)

func TestAResponseIsNamedAsABrowserWouldNameIt(t *testing.T) {
	for _, c := range []struct{ disposition, address, want string }{
		{`attachment; filename="q3.xlsx"`, "https://example.com/export.php", "q3.xlsx"},
		{`attachment; filename="../../q3.xlsx"`, "", "q3.xlsx"},
		{"", "https://example.com/data/report.csv?token=abc", "report.csv"},
		{"inline", "https://example.com/v1.2/reports", ""},
		{"", "https://example.com", ""},
		{"", "", ""},
	} {
		if got := fileName(http.Header{"Content-Disposition": {c.disposition}}, c.address); got != c.want {
			t.Errorf("%q from %q: got %q, want %q", c.disposition, c.address, got, c.want)
		}
	}
}
