// Package database stores the records of runs in SQLite or PostgreSQL. The recorder writes to it, and the gateway's
// server reads from it. The same SQL runs on both databases.
//
// The files in migrations/ define these tables:
//
//	windlass_runs         one row for each run, with the summary of its latest round
//	windlass_parts        the record of that round, cut into parts so that it never has to fit in memory
//	windlass_rounds       the summaries of a run's earlier rounds
//	windlass_round_parts  the records of those rounds
//	windlass_erased       the runs whose history a user has deleted, which must not be recorded again
//
// Start with records.go, which stores and reads one record. list.go finds a page of summaries at a cost that does not
// grow with the number of records.
package database
