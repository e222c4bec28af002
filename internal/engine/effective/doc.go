// Package effective works out what a Stage's spec comes to for one attempt of one item: which workload runs, with
// which values, and which `retry`, `timeout` and other policy applies. The Stage reconciler calls it before each
// attempt. Admission, the CLI and the UI call it to read a Stage in the same way. It is pure.
//
// A Stage's settings come in layers: the stage itself, each template that it uses, and the run's defaults. The
// expressions of each layer are rendered with the values of that layer, so `params.x` in a template is the template's
// own param. Read resolver.go first, and then resolved.go.
package effective
