# This workflow has settings that apply to the whole run. It fails on purpose, to show the effect of failFast.
#
#   windlass run --local examples/run-policy.yaml
apiVersion: windlass.dev/v1alpha1
kind: Workflow
metadata:
  name: run-policy
spec:
  timeout: 10m # limits all the stages together
  parallelism: 1 # one pod or call at a time, so lint and compile take turns
  failFast: true # the first failure cancels the other stages
  defaults: # apply to each pod and call that does not set its own
    timeout: 2m
    retry: {limit: 1, backoff: {initial: 200ms}}
  stages:
    - name: lint
      container: {image: "busybox:1.35", script: echo clean}
    - name: compile # fails once, and succeeds on the retry that the defaults allow
      container: {image: "busybox:1.35", script: "test ${{ attempt }} = 2"}
    - name: test
      needs: [lint, compile]
      retry: {limit: 0}
      container: {image: "busybox:1.35", script: echo "1 test failed"; exit 1}
    - name: soak # a sleep does not count towards parallelism; this one is cancelled when test fails
      sleep: 5m
