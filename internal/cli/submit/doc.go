// Package submit creates the objects of `windlass run` in a cluster, in the right order, and explains the API server's
// refusals.
//
// Start with Submitter.Submit in submit.go. By default it changes nothing that exists and starts no trigger, which
// noapply.go arranges. apply.go writes objects as kubectl would. Before all that, prepare.go chooses the Workflow to
// run, and settings.go applies the command line's flags to the runs.
package submit
