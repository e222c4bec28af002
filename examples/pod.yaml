# This workflow sets where and how its pod runs in three ways: with the workflow's defaults, with the stage's own
# `pod` block, and with a patch for any other field.
#
#   windlass run --local examples/pod.yaml
apiVersion: windlass.dev/v1alpha1
kind: Workflow
metadata:
  name: pod
spec:
  defaults:
    pod:
      labels: {team: deck}
      nodeSelector: {kubernetes.io/os: linux}
      securityContext: {runAsNonRoot: true, runAsUser: 1000}
  stages:
    - name: crunch
      retry: {limit: 2, when: "${{ last.reason == 'OOMKilled' }}"}
      pod:
        labels: {tier: batch} # merged with the labels in the defaults
        patch: # can set any field of the pod's spec; this one gives each attempt more memory
          containers:
            - {name: main, resources: {limits: {memory: "${{ 64 * attempt }}Mi"}}}
      container:
        image: busybox:1.35
        env:
          - {name: TEAM, valueFrom: {fieldRef: {fieldPath: "metadata.labels['team']"}}}
          - {name: TIER, valueFrom: {fieldRef: {fieldPath: "metadata.labels['tier']"}}}
        script: echo "team $TEAM, tier $TIER"
