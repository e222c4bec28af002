package httpcall

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	"windlass.dev/windlass/api/v1alpha1"
)

func decode(t *testing.T, text string) *v1alpha1.HTTP {
	t.Helper()
	var call v1alpha1.HTTP
	if err := yaml.UnmarshalStrict([]byte(text), &call); err != nil {
		t.Fatal(err)
	}
	return &call
}

func TestRender(t *testing.T) {
	for _, test := range []struct{ text, want string }{
		{
			`{method: "${{ 'post' }}", url: "http://h/${{ 'a/b' }}", headers: [{name: K, value: "${{ 'a/b' }}"}], ` +
				`body: "${{ {'a': '$$'} }} $${{"}`,
			`POST /a%2Fb [{K a/b <nil> }] {"a":"$$"} ${{`,
		},

		{`url: "http://h/café menu/${{ 'a/../b' }}?q={x y}"`, "GET /caf%C3%A9%20menu/a%2F..%2Fb?q=%7Bx%20y%7D [] "},
		{`url: "http://[::1]:80/a%20b?c[]=d"`, "GET /a%20b?c[]=d [] "},

		{`url: "${{ 'file:///etc' }}"`, "http.url: a URL starts with http:// or https:// and a host"},
		{`url: "http://h/${{ raw('%zz') }}"`, "http.url: it is not a URL"},
		{`{url: "http://h", body: "${{ gone }}"}`, "http.body: gone is absent"},

		{
			`{url: "http://h", headers: [{name: K, value: '${{ "a\r\nB: c" }}'}]}`,
			"http.headers[0].value: a header cannot hold a line break",
		},
	} {
		call := decode(t, test.text)
		before := fmt.Sprint(call)
		rendered, err := Render(call, field.NewPath("http"), nil)
		got := fmt.Sprint(err)
		if err == nil {
			address, _ := url.Parse(rendered.URL)
			got = fmt.Sprintf("%s %s %v %s", Method(rendered), address.RequestURI(), rendered.Headers, rendered.Body)
		}
		if !strings.HasPrefix(got, test.want) || fmt.Sprint(call) != before {
			t.Errorf("%s: got %s, want %s; the original is now %v", test.text, got, test.want, call)
		}
	}
}

func TestIdempotent(t *testing.T) {
	for text, want := range map[string]bool{
		`{}`: true, `method: put`: true, `method: POST`: false, `method: PATCH`: false,
		`{method: POST, idempotent: true}`: true, `idempotent: false`: false,
	} {
		if got := IsIdempotent(decode(t, text)); got != want {
			t.Errorf("%s: got %t", text, got)
		}
	}
}
