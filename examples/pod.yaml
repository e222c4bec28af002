# Where and how a pod runs: defaults for the workflow, a stage's own block, and a patch for the rest.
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
        labels: {tier: batch} # merged with those of the defaults
        patch: # any field of the pod's spec; here, more memory for each attempt
          containers:
            - {name: main, resources: {limits: {memory: "${{ 64 * attempt }}Mi"}}}
      container:
        image: busybox:1.35
        env:
          - {name: TEAM, valueFrom: {fieldRef: {fieldPath: "metadata.labels['team']"}}}
          - {name: TIER, valueFrom: {fieldRef: {fieldPath: "metadata.labels['tier']"}}}
        script: echo "team $TEAM, tier $TIER"
