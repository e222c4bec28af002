# Hands a stage to an outside service, and waits for its report. For local mode, start the service with
# `go run ./examples/delegate-service/serve`.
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
