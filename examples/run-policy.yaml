# Policy for a whole run. This one ends Failed on purpose, to show failFast.
#
#   windlass run --local examples/run-policy.yaml
apiVersion: windlass.dev/v1alpha1
kind: Workflow
metadata:
  name: run-policy
spec:
  timeout: 10m # for all the stages together
  parallelism: 1 # pods and calls at once, so lint and compile take turns
  failFast: true # the first failure cancels the rest
  defaults: # for each pod and call that does not set its own
    timeout: 2m
    retry: {limit: 1, backoff: {initial: 200ms}}
  stages:
    - name: lint
      container: {image: "busybox:1.35", script: echo clean}
    - name: compile # succeeds at the retry that the defaults give it
      container: {image: "busybox:1.35", script: "test ${{ attempt }} = 2"}
    - name: test
      needs: [lint, compile]
      retry: {limit: 0}
      container: {image: "busybox:1.35", script: echo "1 test failed"; exit 1}
    - name: soak # a sleep takes no slot; it is cancelled when test fails
      sleep: 5m
