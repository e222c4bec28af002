package expr

import (
	"encoding/json"
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"cel.dev/cel-go/common/types/ref"
)

// FuzzJSON compares the parsing of small and of large documents with encoding/json.
func FuzzJSON(f *testing.F) {
	for _, seed := range []string{
		` [1 , -2.5e3,"a\"]\\" ,null, true,false,[ ],{ } ] `,
		`{"a":1,"a":{"\u0062\n":[[]]} , "":"\ud800\u0041"}`,
		"\"\xff\"",
		`0`,
		`[1] 2`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		padding := strings.Repeat(" ", MaxInlineSize)
		for _, text := range []string{text, `{"k": [` + text + padding + "," + text + "]}"} {
			value, err := ParseJSON([]byte(text))
			if valid := json.Valid([]byte(text)); err != nil || !valid {
				if err == nil || valid == strings.Contains(err.Error(), "not valid JSON") {
					t.Fatalf("%.100q gives the error %v", text, err)
				}
				continue
			}
			var got, want any
			encoded, err := ToJSON(value)
			if err == nil && json.Unmarshal(encoded.Raw, &got) == nil &&
				json.Unmarshal([]byte(text), &want) == nil && !reflect.DeepEqual(got, want) {
				t.Fatalf("%.100q comes back as %.100s", text, encoded.Raw)
			}
		}
	})
}

func TestALargeValueWorksLikeASmallOne(t *testing.T) {
	if testing.Short() {
		t.Skip("it works on very large inputs, which takes seconds")
	}
	rows := strings.TrimSuffix(strings.Repeat(`{"id": 7, "tags": ["a", "b"]},`, 5000), ",")
	document := fmt.Appendf(nil, `{"rows": [%s, {"id": 8}], "text": %q, "none": null}`, rows, strings.Repeat("x", 3000))
	large, err := ParseJSON(document)
	if err != nil {
		t.Fatal(err)
	}
	for source, want := range map[string]string{
		"v.rows[5000].id + size(v.text)":                     "3008",
		"v.rows.filter(r, !has(r.tags))":                     `[{"id":8}]`,
		"(v.rows + [1]).slice(5000, 5002)":                   `[{"id":8},1]`,
		"v.rows.reverse()[0]":                                `{"id":8}`,
		"v.rows.sortBy(r, -r.id)[0].id":                      "8",
		"{'id': 8} in v.rows && v == fromJSON(toJSON(v))":    "true",
		"v.map(key, key)":                                    `["none","rows","text"]`,
		"v.none == null && v.?other.orValue(1) == 1":         "true",
		"'%s'.format([range(3, 5)]) + toJSON(range(-1, 1))":  "[3, 4][-1,0]",
		"(range(2) + range(5, 7)).map(i, i + 1) + range(-1)": "[1,2,6,7]",
	} {
		got, err := evalText(Vars{"v": large}, source)
		expect(t, source, got, err, want)
	}
}

func TestALargeValueIsCheckedThroughout(t *testing.T) {
	for last, want := range map[string]string{
		"1e999": "!out of range",
		strings.Repeat("[", 101) + strings.Repeat("]", 101):       "!100 levels",
		strings.Repeat("[", 20_000) + strings.Repeat("]", 20_000): "!100 levels",
	} {
		_, err := ParseJSON([]byte("[" + strings.Repeat("0,", MaxInlineSize) + last + "]"))
		expect(t, last[:5], "", err, want)
	}
}

func TestALargeValueTakesAFewTimesItsText(t *testing.T) {
	if testing.Short() {
		t.Skip("it works on very large inputs, which takes seconds")
	}
	held := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	const size = 2 << 20
	for _, item := range []string{`0`, `{}`, `{"a":1}`, "[" + strings.Repeat(`{"a":1},`, 300) + "0]"} {
		text := []byte("[" + strings.Repeat(item+",", size/(len(item)+1)) + "0]")
		before := held()
		value, err := ParseJSON(text)
		if taken := held() - before; err != nil || taken > 8*size {
			t.Errorf("a list of %.20s takes %d MiB: %v", item, taken>>20, err)
		}
		runtime.KeepAlive([]ref.Val{value})
		runtime.KeepAlive(text)
	}
}
