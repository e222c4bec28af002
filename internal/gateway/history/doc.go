// Package history defines the format of a run's record, and the queries for a list of records. A record is a copy of
// a finished run with its Stages and nested runs, which stays readable after the run has been deleted.
//
// The gateway writes records. The CLI and the UI read them, and the manager reads one to learn how a run that was
// restored from a backup ended. Start with record.go.
//
// The subpackages are used only inside the gateway: recorder watches runs and writes their records, and database
// stores them.
package history
