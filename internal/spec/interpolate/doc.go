// Package interpolate renders expressions into the strings of a spec without letting a value become code. The
// compiler uses it at admission and the workloads use it at launch, so both follow the same rules.
//
// For a block whose strings are listed by hand, such as `http`, read fields.go. For containers, read container.go: it
// walks a container and says how each string is used, which is as plain data, with the kubelet's `$(VAR)` expansion,
// or as code. language.go finds the code in a command line, shell.go finds the places in a script where quote() is not
// safe, and tracker.go repeats those checks on a pod after it has been patched.
package interpolate
