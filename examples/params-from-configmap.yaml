# This workflow reads its params from a ConfigMap when the run starts, unless the run sets them.
#
#   windlass run --local examples/params-from-configmap.yaml -p replicas=5
apiVersion: v1
kind: ConfigMap
metadata:
  name: site
data:
  region: eu-west
  replicas: "3"
---
apiVersion: windlass.dev/v1alpha1
kind: Workflow
metadata:
  name: params-from-configmap
spec:
  params:
    - name: region
      valueFrom: {configMapKeyRef: {name: site, key: region}}
    - name: replicas
      type: integer # the ConfigMap's text is parsed as an integer
      valueFrom: {configMapKeyRef: {name: site, key: replicas}}
  stages:
    - name: scale
      container:
        image: busybox:1.35
        env: [{name: REGION, value: "${{ params.region }}"}]
        script: echo "${{ params.replicas }} replicas in $REGION"
