// Package model is a property test of the WorkflowRun and Stage controllers. It generates random workflows, runs them
// through the real controllers, and compares what happened with a simple sequential model of what the docs promise.
//
// Everything around the controllers is simulated in memory: the API server, a cache that lags behind it, the kubelet,
// the clock, and a user who suspends, cancels and reruns runs and restarts the manager. Only one thing happens at a
// time, in an order that comes from the scenario's seed. The test therefore explores races, and can replay them.
//
// Each pod and nested run has a path that says where it belongs, such as run0/s1.0.2/f0.3.1. The path starts with the
// run's name, and then has STAGE.ITEM.ATTEMPT for each enclosing stage. The checks identify work by these paths.
//
// Read the files in this order:
//
//   - property_test.go is the test itself.
//   - scenario_test.go describes a scenario, generate_test.go draws one, and manifest_test.go makes its WorkflowRuns.
//   - simulation_test.go is the main loop. The simulated parts are in apiserver_test.go, cache_test.go,
//     manager_test.go, kubelet_test.go and user_test.go.
//   - record_test.go records what was launched, and invariants_test.go has the checks that apply during a run.
//   - checker_test.go is the sequential model, which checks each round of a run once it has ended.
//     rules_test.go has its rules for reruns, targets and the outcome of a graph.
//
// By default the seed is fixed. To try more scenarios, from a random seed:
//
//	go test ./test/model -rapid.checks=5000 -rapid.seed=0
package model
