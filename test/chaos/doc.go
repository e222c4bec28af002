// Package chaos checks that Windlass keeps its promises while its components fail. The promises, such as "an attempt
// runs once" and "no output is lost", are listed in docs/concepts/reliability.md. Run the test with `make chaos`.
//
// The test starts local mode, with a real API server and two managers, and keeps several random workflows running.
// Meanwhile it injects faults: it fails writes, delays watches, kills components, and deletes and restores objects.
// Each step appends a line to a file when it starts and when it ends. Windlass has no part in writing that file, so it
// is an independent record of what really ran. At the end, the test compares it with what Windlass reports.
//
// Read the files in this order:
//
//   - chaos_test.go has the main test, and the tests which prove that the checks can fail.
//   - harness_test.go starts the cluster, submits runs, injects the faults and starts the checks.
//   - plan_test.go generates the workflows, and effects_test.go reads the record of their side effects.
//   - faults_test.go lists the faults. Those that restore objects or delete namespaces are in restores_test.go.
//   - managers_test.go keeps the managers running, and connection_test.go disturbs their requests.
//   - checker_test.go checks attempts, limits and outputs, and history_test.go checks what the gateway has stored.
package chaos
