# This file starts two runs of one workflow. They build at the same time, but a lock makes them take turns to deploy.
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
      locks: # all runs in the namespace share a lock, and by default only one can hold it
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
  priority: 10 # goes before other waiting runs, but does not take the lock from its holder
