package expr

import (
	"runtime"
	"strings"
	"testing"

	"cel.dev/cel-go/common/types"
)

func largeVars() Vars {
	return Vars{
		"mib":  types.String(strings.Repeat("a", 1<<20)),
		"body": types.String(strings.Repeat("a", 12<<20)),
	}
}

func TestOrdinaryWorkIsWithinTheBudget(t *testing.T) {
	if testing.Short() {
		t.Skip("it works on very large inputs, which takes seconds")
	}
	vars := largeVars()
	for source, want := range map[string]string{
		"size(range(1000000))": "1000000",
		"range(100000).map(i, {'shard': i, 'name': 'part-' + string(i)})[99999].name":  "part-99999",
		"size(range(100000).filter(i, i % 2 == 0).map(i, string(i)).sort().join(','))": "294444",
		"size(fromJSON(toJSON(range(100000))))":                                        "100000",
		"body.contains('b') || body.matches('^b.*c')":                                  "false",
		"size(mib.replace('a', mib, 1))":                                               "2097151",
		"size(body.split('', 2))":                                                      "2",
	} {
		got, err := evalText(vars, source)
		expect(t, source, got, err, want)
	}
}

// Unchecked, each of these would take minutes, or gigabytes.
func TestCostlyExpressionsAreStopped(t *testing.T) {
	if testing.Short() {
		t.Skip("it works on very large inputs, which takes seconds")
	}
	const budget, size, maxAllocated = "!cost budget", "!limit of 16 MiB", 400 << 20
	shared := "optional.of([mib])" + strings.Repeat(".optMap(x, [x, x, x, x])", 20) + ".value()"
	vars := largeVars()
	for source, want := range map[string]string{
		"[range(2000)].all(r, r.all(a, r.all(b, r.all(c, true))))": budget,
		"range(1000).map(i, range(1000000))":                       budget,
		"['ab']" + strings.Repeat(".map(s, s + s)", 40):            size,
		"[[mib]]" + strings.Repeat(".map(l, l + l)", 40):           budget,
		shared + ".flatten(20)":                                    budget,
		shared + " == " + shared:                                   budget,
		"'%s'.format([" + shared + "])":                            budget,
		"range(100000).map(i, size(body))":                         budget,
		"range(1000).map(i, mib + string(i))":                      budget,
		"mib.replace('a', mib)":                                    size,
		"mib.replace('', mib) == '' || true":                       size,
		"range(10000).map(i, '').join(mib)":                        size,
		"body.split('')":                                           budget,
		"body.indexOf(mib + 'b')":                                  budget,
		"mib.matches('(a?){1000}b')":                               budget,
		"'a'.matches(mib)":                                         "!limit of 16 KiB",
		"strftime(timestamp(0), body)":                             budget,
		"range(100000).distinct()":                                 budget,
		"range(100000).hasAny(range(100000, 200000))":              budget,
		"[body, body]":                                             size,
		"body }}${{ body":                                          size,
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		got, err := evalText(vars, source)
		runtime.ReadMemStats(&after)
		expect(t, source, got, err, want)
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > maxAllocated {
			t.Errorf("%.100s allocated %d MiB", source, allocated>>20)
		}
	}
}

func TestALoopStopsAtTheTimeLimit(t *testing.T) {
	e, err := Parse("range(1000).all(i, true)")
	if err != nil {
		t.Fatal(err)
	}
	_, err = e.eval(e.costlyProgram, 0, nil)
	expect(t, e.Source, "", err, "!ran for over 10s")
}
