# exit: 1
# prints: try 0
# prints: try 1
# prints: after flaky: Failed 3
# prints: went on
# prints: outer try
# prints: outer try
# prints: the end: Failed \[\{"displayName":"strict-failed".*
# also: hook saw it start
# also: hook saw the failure
# never: try 2|hook saw success|unreachable
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: test-}
spec:
  entrypoint: main
  onExit: last
  hooks:
    failed: {expression: workflow.status == "Failed", template: say, arguments: {parameters: [{name: the-text, value: hook saw the failure}]}}
    succeeded: {expression: workflow.status == "Succeeded", template: say, arguments: {parameters: [{name: the-text, value: hook saw success}]}}
  templates:
    - name: main
      steps:
        - - name: flaky
            template: flaky
            continueOn: {failed: true}
            hooks:
              exit: {template: say, arguments: {parameters: [{name: the-text, value: "after flaky: {{steps.flaky.status}} {{steps.flaky.exitCode}}"}]}}
              started: {expression: steps.flaky.status == "Running", template: say, arguments: {parameters: [{name: the-text, value: hook saw it start}]}}
        - - {name: next, template: say, when: "{{steps.flaky.exitCode}} == 3", arguments: {parameters: [{name: the-text, value: went on}]}}
        - - {name: strict, template: retried-steps, continueOn: {error: true}}
        - - {name: never, template: say, arguments: {parameters: [{name: the-text, value: unreachable}]}}
    - name: flaky
      retryStrategy: {limit: "5", expression: "asInt(lastRetry.exitCode) < 3", backoff: {duration: 1ms}}
      container: {image: x, command: [sh, -c, "echo try {{retries}}; exit $(({{retries}} + 2))"]}
    - name: retried-steps
      retryStrategy: {limit: 1, backoff: {duration: 1ms}}
      steps: [[{name: s, inline: {container: {image: x, command: [sh, -c, "echo outer try; false"]}}}]]
    - name: last
      container: {image: x, command: [echo, "the end: {{workflow.status}} {{workflow.failures}}"]}
    - name: say
      inputs: {parameters: [{name: the-text, default: nothing}]}
      container: {image: x, command: [echo, "{{inputs.parameters.the-text}}"]}
