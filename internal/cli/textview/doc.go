// Package textview formats a run as text: a tree of its stages, folded and cut to fit a terminal (tree.go and
// rows.go), and the details that `windlass get` prints below the tree (details.go). `windlass run` and `windlass watch`
// show the same tree live.
package textview
