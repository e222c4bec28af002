//go:build chaos

package chaos

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// script tells the record when it starts and how it ends, and logs which attempt it is. It takes its time to
// stop, must keep its locks meanwhile, and then exits with 0 as if it had done its work. Its token is new for
// each process, unless it is to pass on a file's. The function `keep` writes its outputs.
const script = `say() { echo "$1 $KEY ${{ attempt }} $2" >>"$RECORD"; }
trap 'sleep 0.2; keep half-done; say out stopped; exit 0' TERM
echo "attempt ${{ attempt }} of $KEY"
say in -
sleep 0.2 & wait
trap '' TERM
test ${{ attempt }} -gt $FAILS || { say out failed; exit 1; }
token=$(given 2>/dev/null || echo "t$$")
keep $token
say out $token`

// The functions that the script needs, in a pod with the runner and in a plain one.
const (
	withFiles = `given() { cat "$INPUTS/file"; }
keep() { echo $1 >"$OUTPUTS/token"; echo $1 >"$OUTPUTS/file"; }
`
	withoutFiles = `given() { false; }
keep() { :; }
`
)

const lockLimit = 2

// plan is a run, and what is expected of it. A key names one execution: RUN/STAGE/ITEM, or deeper.
type plan struct {
	name, namespace string
	spec            string
	// outputs maps the name of each output to the keys whose tokens it lists.
	outputs map[string][]string
	// limits maps the start of some keys to the limits that they are under.
	limits map[string][]limit
}

type limit struct {
	name string
	most int
}

type planner struct {
	*plan
	*witness
	dice            *rand.Rand
	stages, results []string
}

func newPlan(dice *rand.Rand, w *witness, name, namespace string) *plan {
	p := &planner{plan: &plan{name: name, namespace: namespace, outputs: map[string][]string{}, limits: map[string][]limit{}}, witness: w, dice: dice}
	parts := []func(name, needs string){p.single, p.plain, p.loop, p.nested, p.artifact, p.locked, p.posts, p.gets}
	for i := range 2 + dice.IntN(3) {
		needs := ""
		if i > 0 && dice.IntN(2) == 0 {
			needs = fmt.Sprint("s", dice.IntN(i))
		}
		parts[dice.IntN(len(parts))](fmt.Sprint("s", i), "needs: ["+needs+"]")
	}
	policy := "podGC: " + []string{"Never", "OnPodCompletion", "OnPodSuccess", "OnRunCompletion"}[dice.IntN(4)]
	if dice.IntN(3) == 0 {
		policy, p.limits[name+"/"] = policy+", parallelism: 3", []limit{{name, 3}}
	}
	if dice.IntN(4) == 0 {
		policy += ", volumeClaims: [{name: data, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}]"
	}
	p.expect("last", false, p.key("last", "0"))
	p.spec = fmt.Sprintf(`{workflow: {%s, defaults: {retry: {limit: 20, backoff: {initial: 50ms, max: 1s}}},
  templates: [{name: graph, params: [{name: key}], outputs: [{name: token, value: "${{ stages.b.outputs.token }}"}],
    stages: [{name: a, %s}, {name: b, needs: [a], %s}]}],
  stages: [%s], finally: [{name: last, %s}], outputs: [%s]}}`, policy, p.pod("${{ params.key }}/a"), p.pod("${{ params.key }}/b"),
		strings.Join(p.stages, ", "), p.pod(p.key("last", "0")), strings.Join(p.results, ", "))
	return p.plan
}

func (p *planner) key(stage, item string) string { return p.name + "/" + stage + "/" + item }

func (p *planner) keys(stage string, count int, suffix string) (keys []string) {
	for i := range count {
		keys = append(keys, p.key(stage, fmt.Sprint(i))+suffix)
	}
	return keys
}

func (p *planner) pod(key string, outputs ...string) string {
	return fmt.Sprintf(`%s, outputs: [{name: token}, %s]`, p.container(key, withFiles), strings.Join(outputs, ", "))
}

func (p *planner) container(key, functions string) string {
	env := fmt.Sprintf(`[{name: KEY, value: %q}, {name: RECORD, value: %q}, {name: FAILS, value: "%d"}]`,
		key, p.path, p.dice.IntN(5)/4)
	return fmt.Sprintf(`container: {image: x, script: %q, env: %s}`, functions+script, env)
}

func (p *planner) add(name string, fields ...string) {
	p.stages = append(p.stages, "{name: "+name+", "+strings.Join(fields, ", ")+"}")
}

// expect makes an output of a stage's tokens, which is a list in any case.
func (p *planner) expect(stage string, looped bool, keys ...string) {
	value := "stages." + stage + ".outputs.token"
	if !looped {
		value = "[" + value + "]"
	}
	p.results, p.outputs[stage] = append(p.results, fmt.Sprintf(`{name: %s, value: "${{ %s }}"}`, stage, value)), keys
}

func (p *planner) single(name, needs string) {
	p.add(name, needs, p.pod(p.key(name, "0")))
	p.expect(name, false, p.key(name, "0"))
}

// plain has no outputs, so its pods have no runner that could tell of a signal.
func (p *planner) plain(name, needs string) {
	p.add(name, needs, "forEach: range(3)", p.container(p.key(name, "${{ item }}"), withoutFiles))
}

func (p *planner) loop(name, needs string) {
	count, most := 2+p.dice.IntN(4), 1+p.dice.IntN(3)
	p.add(name, needs, fmt.Sprintf("forEach: range(%d), parallelism: %d", count, most), p.pod(p.key(name, "${{ item }}")))
	p.limits[p.key(name, "")] = []limit{{p.key(name, ""), most}}
	p.expect(name, true, p.keys(name, count, "")...)
}

func (p *planner) locked(name, needs string) {
	p.add(name, needs, fmt.Sprintf("forEach: range(3), locks: [{name: db, limit: %d}]", lockLimit), p.pod(p.key(name, "${{ item }}")))
	p.limits[p.key(name, "")] = []limit{{"lock db of " + p.namespace, lockLimit}}
	p.expect(name, true, p.keys(name, 3, "")...)
}

func (p *planner) nested(name, needs string) {
	count := 1 + p.dice.IntN(2)
	p.add(name, needs, fmt.Sprintf("forEach: range(%d), uses: {template: graph}, with: {key: %q}", count, p.key(name, "${{ item }}")))
	p.expect(name, true, p.keys(name, count, "/b")...)
}

func (p *planner) artifact(name, needs string) {
	writer := name + "w"
	p.add(writer, needs, p.pod(p.key(writer, "0"), "{name: file, type: artifact}"))
	p.add(name, fmt.Sprintf(`inputs: [{name: file, value: "${{ stages.%s.outputs.file }}"}]`, writer), p.pod(p.key(name, "0")))
	p.expect(name, false, p.key(writer, "0"))
}

func (p *planner) posts(name, needs string) { p.calls(name, needs, "POST", 1+p.dice.IntN(8)) }

// gets is now and then long enough for shards.
func (p *planner) gets(name, needs string) {
	count := 5
	if p.dice.IntN(8) == 0 {
		count = 210
	}
	p.calls(name, needs, "GET", count)
}

func (p *planner) calls(name, needs, method string, count int) {
	p.add(name, needs, fmt.Sprintf(`forEach: range(%d), maxFailures: %[1]d, outputs: [{name: token, value: "${{ response.body }}"}],
  http: {method: %s, url: %q, query: {key: %q, attempt: "${{ attempt }}"}}`, count, method, p.url, p.key(name, "${{ item }}/"+method)))
	p.expect(name, true, p.keys(name, count, "/"+method)...)
}
