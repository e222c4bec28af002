// Package listwatch has helpers for listing and watching objects where client-go's defaults fall short:
//
//   - ListInPages and ForEachMetadata go through a long list without holding it in memory. The manager and the gateway
//     use them.
//   - Feed follows objects for the CLI and the UI, and reports connection problems to the user.
//   - LimitJSONDepth keeps one deeply nested object from breaking the watch for all the others.
package listwatch
