# A run that starts suspended, and then waits until it is cancelled. Use a cluster, or `windlass dev`.
#
#   windlass run examples/suspend-and-cancel.yaml
#
# In another terminal, let it start, and once it sleeps, cancel it. Terminate would leave out finally.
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
