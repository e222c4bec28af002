// Package namespaces tells apart namespaces that have had the same name. The gateway's other packages call it before
// they read or write a namespace's data.
//
// The gateway stores all data under the namespace's UID. So a namespace that is deleted and created again, perhaps for
// another team, starts with no data. After a restore, an administrator can hand the old data back to the new namespace.
// See protocol.StorageDecisions.
package namespaces
