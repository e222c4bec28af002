// Package trigger works out which runs a Workflow's triggers start, and when. It uses no client and no clock.
// The Workflow controller and the webhook receiver call it, and act on what it returns. Read decision.go first.
//
// # Cron triggers (schedule.go)
//
// A slot is one time in a schedule. It is open while it is at or after the status's nextTime, or is listed there as
// waiting. Only an open slot starts. Its run has a fixed name, and is not deleted until the slot is stored as closed.
// So no slot starts twice.
//
// # Webhook triggers (delivery.go, webhook.go, queue.go)
//
// A delivery is one request to a webhook trigger. Its run is created first, with an annotation that keeps it from
// starting. One write of the Workflow's status then accepts the delivery: it records the delivery's identity, and adds
// the run to the trigger's queue. That write is guarded by the resourceVersion. Only a run in the queue is released to
// start. So no delivery starts twice, and no accepted delivery is lost.
package trigger
