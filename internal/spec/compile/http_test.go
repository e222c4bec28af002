package compile

import "testing"

func TestCallsPluginsAndDelegates(t *testing.T) {
	const url, secret = `url: "http://h", `, "{secretKeyRef: {name: s, key: k}}"
	expectOfStages(t, []errorCase{
		{
			`http: {urlFrom: ` + secret + `, query: {a: [1]}, json: "${{ params.map }}", ` +
				`pollInterval: "${{ params.count }}s", failureCondition: response.json.bad}`,
			"",
		},
		{`plugin: {p: {a: "${{ params.text }}"}}, outputs: [{name: o, type: integer}]`, ""},
		{
			`delegate: {` + url + `config: "${{ params.text }}", headers: [{name: A, valueFrom: ` + secret + `}]}, ` +
				`retry: {limit: 1}, outputs: [{name: o}]`,
			"",
		},

		{`http: {` + url + `urlFrom: ` + secret + `}`, "http: only one of url and urlFrom"},
		{`http: {` + url + `body: a, json: 1}`, "http: only one of body and json"},
		{`http: {` + url + `bodyBase64: "%"}`, "bodyBase64: not base64"},
		{`http: {` + url + `headers: [{name: A, value: a, valueFrom: ` + secret + `}]}`, "headers[0]: goes in prefix"},
		{`http: {` + url + `headers: [{name: A, prefix: a}]}`, "prefix: for valueFrom"},
		{`http: {urlFrom: {secretKeyRef: {name: S, key: k}}}`, "secretKeyRef.name: cannot name a Secret"},
		{`http: {` + url + `pollInterval: 1ms}`, "pollInterval: too short"},
		{`http: {` + url + `pollInterval: 1s, idempotent: false}`, "idempotent: again and again"},
		{`http: {` + url + `caBundle: nonsense}`, "caBundle: holds no certificate"},
		{`http: {` + url + `query: {a: "${{ params.txet }}"}}`, `query.a: did you mean "text"`},
		{`http: {` + url + `failureCondition: response.statusCode}`, "failureCondition: not true or false"},
		{`plugin: {a: 1, b: 2}`, "plugin: exactly one key"},
		{`delegate: {type: t}`, "delegate.url: give the address"},
	})
}
