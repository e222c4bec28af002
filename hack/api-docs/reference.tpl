{{- define "gvList" -}}
<!-- Generated from api/ by `make generate`. Edit the Go types, not this page. -->

# API reference
{{ range $version := . }}
The kinds of `{{ .GroupVersionString }}`:
{{ range .SortedKinds }}
- {{ $version.TypeForKind . | markdownRenderTypeLink }}
{{- end }}
{{ range .SortedTypes }}{{ if markdownShouldRenderType . }}{{ template "type" . }}{{ end }}{{ end }}
{{- end }}
{{- end -}}

{{- define "type" }}
## {{ .Name }}

{{ .Doc | trim }}
{{ if .References }}
Appears in {{ range $i, $type := .SortedReferences }}{{ if $i }}, {{ end }}{{ markdownRenderTypeLink $type }}{{ end }}.
{{ end }}
{{- if .Members }}
| Field | Type | Description |
| --- | --- | --- |
{{ range .Members -}}
| `{{ .Name }}`{{ if not (has "Optional: {}" .Validation) }} (required){{ end }} | {{ markdownRenderType .Type }} | {{ template "cell" .Doc }} |
{{ end }}
{{- end }}
{{- if .EnumValues }}
| Value | Description |
| --- | --- |
{{ range .EnumValues -}}
| `{{ .Name }}` | {{ template "cell" .Doc }} |
{{ end }}
{{- end }}
{{- end -}}

{{- define "cell" }}{{ . | trim | replace "\n" " " | replace "|" "\\|" }}{{ end -}}
