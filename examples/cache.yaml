# This run builds the same thing twice. The second stage has the same script and the same input as the first, so it
# takes its result from the cache and does not run.
#
#   windlass run --local examples/cache.yaml
apiVersion: windlass.dev/v1alpha1
kind: WorkflowRun
metadata: {name: cache}
spec:
  workflow:
    templates:
      - name: build
        params: [{name: source}]
        cache: {maxAge: 1h}
        inputs: [{name: source, value: "${{ params.source }}"}]
        container: {image: "busybox:1.35", script: 'echo compiling; tr a-z A-Z < "$INPUTS/source" > "$OUTPUTS/app"'}
        outputs: [{name: app, type: artifact}]
    stages:
      - {name: first, uses: {template: build}, with: {source: "int main;"}}
      - {name: second, needs: [first], uses: {template: build}, with: {source: "int main;"}}
    outputs: [{name: second, value: "${{ stages.second.reason }}"}]
