# This is the smallest workflow: one stage that runs a script.
#
#   windlass run --local examples/hello.yaml
apiVersion: windlass.dev/v1alpha1
kind: Workflow
metadata:
  name: hello
spec:
  stages:
    - name: greet
      container:
        image: busybox:1.35
        script: echo "Hello from Windlass"
