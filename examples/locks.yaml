# Two runs that build side by side, and take turns to deploy.
#
#   windlass run --local examples/locks.yaml
apiVersion: windlass.dev/v1alpha1
kind: Workflow
metadata:
  name: locks
spec:
  params:
    - {name: environment, default: staging}
  stages:
    - name: build
      container: {image: "busybox:1.35", script: echo building}
    - name: deploy
      needs: [build]
      locks: # shared by all runs of the namespace; the limit is 1 by default
        - name: "deploy-${{ params.environment }}"
      container: {image: "busybox:1.35", script: echo deploying; sleep 2; echo deployed}
---
apiVersion: windlass.dev/v1alpha1
kind: WorkflowRun
metadata:
  generateName: feature-
spec:
  workflowRef: {name: locks}
---
apiVersion: windlass.dev/v1alpha1
kind: WorkflowRun
metadata:
  generateName: hotfix-
spec:
  workflowRef: {name: locks}
  priority: 10 # ahead of others that wait, though not of one that holds the lock
