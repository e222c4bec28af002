package expr

import (
	"maps"
	"net/http"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

// WithExchange adds an HTTP call's `request` and `response` to the shape of a scope.
func (s *Shape) WithExchange() *Shape {
	return s.With(map[string]*Shape{
		"request": fieldsShape(map[string]*Shape{
			"method":  stringShape,
			"url":     stringShape,
			"headers": stringMapShape,
			"body":    stringShape,
		}),
		"response": fieldsShape(map[string]*Shape{
			"statusCode": integerShape,
			"headers":    stringMapShape,
			"body":       stringShape,
			"json":       ShapeOf(""),
		}),
	})
}

// HTTPExchange is an HTTP request together with its response.
type HTTPExchange struct {
	Request     *http.Request
	RequestBody string
	// Redact, if set, removes secrets from the request's URL and headers before an expression can read them.
	Redact       func(string) string
	Response     *http.Response
	ResponseBody []byte
	// ParseJSON says whether to provide `response.json`. That field is absent if the body is not JSON.
	ParseJSON bool
}

// WithExchange adds `request` and `response`.
func (v Vars) WithExchange(exchange HTTPExchange) Vars {
	vars := maps.Clone(v)
	vars["request"] = exchange.requestValue()
	vars["response"] = exchange.responseValue(v.Limiter())
	return vars
}

func (e HTTPExchange) requestValue() ref.Val {
	address := e.Request.URL.String()
	header := e.Request.Header.Clone()
	if e.Redact != nil {
		address = e.Redact(address)
		for _, values := range header {
			for i := range values {
				values[i] = e.Redact(values[i])
			}
		}
	}
	return newSortedMap(Vars{
		"method":  types.String(e.Request.Method),
		"url":     types.String(address),
		"headers": newHeaderMap(header),
		"body":    types.String(e.RequestBody),
	})
}

func (e HTTPExchange) responseValue(limiter *Limiter) ref.Val {
	fields := Vars{
		"statusCode": types.Int(e.Response.StatusCode),
		"headers":    newHeaderMap(e.Response.Header),
		"body":       types.String(e.ResponseBody),
	}
	if e.ParseJSON {
		release := limiter.AcquireParsing(len(e.ResponseBody))
		defer release()
		if value, err := ParseJSON(e.ResponseBody); err == nil {
			fields["json"] = value
		}
	}
	return newSortedMap(fields)
}

// WithEvent adds a webhook trigger's `event` to the shape of a scope.
func (s *Shape) WithEvent() *Shape {
	event := fieldsShape(map[string]*Shape{"headers": stringMapShape, "body": ShapeOf("")})
	return s.With(map[string]*Shape{"event": event})
}

// Event is the HTTP request of a delivery to a webhook trigger.
type Event struct {
	Headers http.Header
	// Body is the result of ParseJSON.
	Body ref.Val
}

// WithEvent adds `event`. It returns v itself if event is nil.
func (v Vars) WithEvent(event *Event) Vars {
	if event == nil {
		return v
	}
	vars := Vars{"event": newSortedMap(Vars{"headers": newHeaderMap(event.Headers), "body": event.Body})}
	maps.Copy(vars, v)
	return vars
}

// headerMap holds HTTP headers. Its keys are in lower case, and looking one up ignores case.
type headerMap struct{ sortedMap }

func newHeaderMap(header http.Header) headerMap {
	fields := Vars{}
	for name, values := range header {
		fields[strings.ToLower(name)] = types.String(strings.Join(values, ", "))
	}
	return headerMap{newSortedMap(fields)}
}

func (h headerMap) Find(key ref.Val) (ref.Val, bool) { return h.sortedMap.Find(toLowerCase(key)) }
func (h headerMap) Get(key ref.Val) ref.Val          { return h.sortedMap.Get(toLowerCase(key)) }
func (h headerMap) Contains(key ref.Val) ref.Val     { return h.sortedMap.Contains(toLowerCase(key)) }

func toLowerCase(key ref.Val) ref.Val {
	if text, ok := key.(types.String); ok {
		return types.String(strings.ToLower(string(text)))
	}
	return key
}
