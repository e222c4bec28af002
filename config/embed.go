// Package config holds the manifests that install Windlass, for programs that apply them
// without a checkout.
package config

import "embed"

// FS holds the kustomization in `default` and everything that it refers to.
//
//go:embed crd default gateway manager rbac webhook
var FS embed.FS
