// Package workflow reconciles Workflows. Package manager calls Setup.
//
// The reconciler has two jobs. It sets the condition Ready, which says whether the Workflow compiles together with the
// Workflows that it uses (ready.go). And it carries out what package trigger works out for the Workflow's triggers: it
// creates the runs of cron schedules (schedule.go), starts the queued runs of webhook deliveries (queue.go), and
// deletes old runs (history.go).
//
// Read reconciler.go first.
package workflow
