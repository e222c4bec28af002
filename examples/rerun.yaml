# This run fails because a setting is missing, and can then be rerun from the failed stage. It needs a cluster, or
# `windlass dev`.
#
#   windlass run examples/rerun.yaml
#
# Once it has failed, supply the setting and rerun it. Only the stage deploy runs again.
#
#   kubectl create configmap rerun-target --from-literal host=staging
#   windlass rerun rerun
apiVersion: windlass.dev/v1alpha1
kind: WorkflowRun
metadata:
  name: rerun
spec:
  workflow:
    stages:
      - name: build
        container: {image: "busybox:1.35", script: echo building}
      - name: deploy
        needs: [build]
        container:
          image: busybox:1.35
          env:
            - name: TARGET
              valueFrom: {configMapKeyRef: {name: rerun-target, key: host, optional: true}}
          script: echo "deploying to ${TARGET:?there is no target}"
