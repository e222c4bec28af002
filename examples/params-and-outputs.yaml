# This workflow takes typed params, passes a value from one stage to the next, and reports two outputs.
#
#   windlass run --local examples/params-and-outputs.yaml -p name=Grace -p times=3
apiVersion: windlass.dev/v1alpha1
kind: Workflow
metadata:
  name: params-and-outputs
spec:
  params:
    - {name: name, description: whom to greet}
    - {name: times, type: integer, default: 2}
  stages:
    - name: compose
      container:
        image: busybox:1.35
        # Pass text to a script in a variable, so that it cannot be run as code.
        env:
          - {name: NAME, value: "${{ params.name }}"}
        script: printf 'Hello, %s!' "$NAME" > "$OUTPUTS/greeting"
      outputs:
        - {name: greeting} # read from the file $OUTPUTS/greeting

    - name: repeat # waits for compose, because it reads its output
      container:
        image: busybox:1.35
        env:
          - {name: GREETING, value: "${{ stages.compose.outputs.greeting }}"}
        # A number cannot contain code, so you can put it straight into the script.
        script: |
          for i in $(seq ${{ params.times }}); do printf '%s\n' "$GREETING"; done
      outputs:
        - {name: text, stdout: true}
  outputs:
    - {name: text, value: "${{ stages.repeat.outputs.text }}"}
    - {name: length, value: "${{ size(stages.compose.outputs.greeting) }}"}
---
apiVersion: windlass.dev/v1alpha1
kind: WorkflowRun
metadata:
  generateName: params-and-outputs- # gives each run a new name
spec:
  workflowRef: {name: params-and-outputs}
  params: {name: Ada}
