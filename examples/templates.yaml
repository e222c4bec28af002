# A template is written once and used by name. This workflow uses one template from a library, and one of its own.
#
#   windlass run --local examples/templates.yaml
apiVersion: windlass.dev/v1alpha1
kind: Workflow
metadata:
  name: text-library # a Workflow that has only templates is a library
spec:
  templates:
    - name: shout # a template with one workload runs inside the Stage that uses it
      params: [{name: text}]
      container:
        image: busybox:1.35
        env: [{name: TEXT, value: "${{ params.text }}"}]
        script: printf '%s\n' "$TEXT" | tr a-z A-Z
      outputs: [{name: text, stdout: true}]
---
apiVersion: windlass.dev/v1alpha1
kind: Workflow
metadata:
  name: templates
spec:
  templates:
    - name: hail # a template with stages runs as a nested run
      params: [{name: ship}]
      stages:
        - name: compose
          container:
            image: busybox:1.35
            env: [{name: SHIP, value: "${{ params.ship }}"}]
            script: printf 'ahoy, %s\n' "$SHIP"
          outputs: [{name: text, stdout: true}]
        - name: call
          uses: {workflow: text-library, template: shout}
          with: {text: "${{ stages.compose.outputs.text }}"}
      outputs:
        - {name: call, value: "${{ stages.call.outputs.text }}"}
  stages:
    - name: fleet
      forEach: [Argo, Beagle]
      uses: {template: hail}
      with: {ship: "${{ item }}"}
  outputs:
    - {name: calls, value: "${{ stages.fleet.outputs.call }}"}
