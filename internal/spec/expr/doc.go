// Package expr implements Windlass's expression language, which is CEL between `${{` and `}}`. The compiler calls it
// to check expressions at admission. The engine, the workloads and the agent call it to evaluate them during a run.
//
// Four types are enough to find your way:
//
//   - An Expr is one parsed expression, and a Template is a string with expressions in it.
//   - A Shape is what is known before a run about a scope, or about a value in it: its type, and the names of its
//     fields. Expr.Check checks an expression against a Shape.
//   - Vars holds the values of a scope during a run. Expr.Eval and Vars.Render evaluate against it.
//
// Checking and evaluating are separate. Check works on a copy of the syntax tree, in which each reference to the
// scope is replaced by a variable of the right type. Eval runs the unchecked program on plain maps. So one CEL
// environment, and one cached program for each expression, serve every workflow.
//
// Read expr.go first, then scope.go for the names that an expression can use, and render.go for how a value enters a
// string without becoming code. The other files are grouped by subject:
//
//   - Type checking: shape.go, check.go, infer.go and widen.go.
//   - What an expression reads: reference.go and reads.go.
//   - Functions and error messages: env.go, aggregate.go, strftime.go, duration.go, functions.go and messages.go.
//   - Limits on time and memory: budget.go, limiter.go and memory.go.
//   - Values and their JSON: value.go, json.go, encode.go and stored.go.
//   - Numbers: number.go, arithmetic.go and fractions.go.
//   - Artifacts, large values and cache keys: artifact.go, artifactlist.go, store.go and fingerprint.go.
package expr
