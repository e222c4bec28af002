# This workflow hands a stage to an outside service, and waits for the service's report. To try it, start the example
# service with `go run ./examples/delegate-service/serve` in another terminal.
#
#   windlass run --local examples/delegate.yaml
apiVersion: windlass.dev/v1alpha1
kind: Workflow
metadata: {name: delegate}
spec:
  params: [{name: url, default: "http://127.0.0.1:8080"}]
  stages:
    - name: count
      timeout: 1m
      delegate: {url: "${{ params.url }}", type: words, config: "heave away, haul away"}
      outputs: [{name: words, type: integer}]
  outputs: [{name: words, value: "${{ stages.count.outputs.words }}"}]
