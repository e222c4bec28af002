// Package runlog reads the logs of a stage, an item or an attempt. It reads a log from its pod while the pod exists,
// and afterwards from the gateway's archive. The CLI and the UI both use it. It prints nothing.
package runlog
