// Package cachekey lists what a cached stage depends on besides its own spec: the ConfigMaps, Secrets, volumes and
// images of its pod or its call and, for a stage that uses a graph, those of every stage in the graph.
//
// It makes no requests. The Stage reconciler calls FindDependencies, looks up the current version of each dependency,
// and builds the cache key from those versions and from effective.Cache. Read dependencies.go first.
package cachekey
