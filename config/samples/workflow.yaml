apiVersion: windlass.dev/v1alpha1
kind: Workflow
metadata:
  name: greeting
spec:
  params:
    - name: who
      default: world
  stages:
    - name: greet
      container:
        image: busybox:1.35
        command: [echo, "Hello, ${{ params.who }}"]
      outputs:
        - name: text
          stdout: true
  outputs:
    - name: text
      value: ${{ stages.greet.outputs.text }}
