# This run starts suspended. Once it is resumed, it sleeps until someone cancels it. It needs a cluster, or `windlass
# dev`.
#
#   windlass run examples/suspend-and-cancel.yaml
#
# In another terminal, resume the run, and cancel it once it is sleeping. `windlass stop` lets `finally` run,
# and `windlass terminate` would not.
#
#   windlass resume suspend-and-cancel
#   windlass stop suspend-and-cancel
apiVersion: windlass.dev/v1alpha1
kind: WorkflowRun
metadata:
  name: suspend-and-cancel
spec:
  suspend: true
  workflow:
    stages:
      - name: soak
        sleep: 1h
      - name: promote
        needs: [soak]
        container: {image: "busybox:1.35", script: echo promoting}
    finally:
      - name: tidy
        container:
          image: busybox:1.35
          env: [{name: PHASE, value: "${{ run.phase }}"}]
          script: echo "tidying up after a run that is $PHASE"
