# exit: 0
# prints: built app for staging
# prints: result: built app for staging
# prints: POST /notes/a%20b\?x=1 staging
# prints: first
# prints: main
# prints: the global is 42
# prints: only the target
# never: off target
# also: again\] Succeeded.*an earlier success
apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata: {name: tools}
spec:
  templates:
    - name: Build
      inputs: {parameters: [{name: what}]}
      memoize: {key: "{{inputs.parameters.what}}", maxAge: 1h, cache: {configMap: {name: builds}}}
      synchronization: {mutexes: [{name: "build-{{inputs.parameters.what}}"}]}
      container: {image: x, command: [echo, "built {{inputs.parameters.what}} for {{workflow.parameters.target}}"]}
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: test-}
spec:
  entrypoint: main
  arguments: {parameters: [{name: target, value: staging}]}
  templateDefaults: {timeout: 5m}
  templates:
    - name: main
      steps:
        - - {name: build, templateRef: {name: tools, template: Build}, arguments: {parameters: [{name: what, value: app}]}}
        - - {name: again, templateRef: {name: tools, template: Build}, arguments: {parameters: [{name: what, value: app}]}}
        - - {name: result, template: say, arguments: {parameters: [{name: the-text, value: "result: {{steps.again.outputs.result}}"}]}}
        - - {name: call, template: call}
        - - {name: answer, template: say, arguments: {parameters: [{name: the-text, value: "{{steps.call.outputs.result}}"}]}}
        - - {name: nested, template: exports}
        - - {name: reads, inline: {container: {image: x, command: [echo, "the global is {{workflow.outputs.parameters.answer}}"]}}}
        - - {name: aimed, template: aimed}
    - name: call
      http:
        method: POST
        url: "$WEB/notes/a%20b?x=1"
        headers: [{name: X-Who, value: "{{workflow.parameters.target}}"}]
        successCondition: response.statusCode == 418 && response.headers["X-Mood"][0] == "calm" && response.body contains "notes"
    - name: exports
      steps: [[{name: set, template: set}]]
    - name: set
      containerSet:
        containers:
          - {name: main, image: x, dependencies: [first], command: [sh, -c, "echo main; echo 42 >$DIR/answer"]}
          - {name: first, image: x, command: [echo, first]}
      outputs: {parameters: [{name: n, globalName: answer, valueFrom: {path: $DIR/answer}}]}
    - name: aimed
      dag:
        target: "{{workflow.parameters.target}}"
        tasks:
          - {name: staging, dependencies: [base], template: say, arguments: {parameters: [{name: the-text, value: only the target}]}}
          - {name: base, template: say}
          - {name: production, dependencies: [base], template: say, arguments: {parameters: [{name: the-text, value: off target}]}}
    - name: say
      inputs: {parameters: [{name: the-text, default: nothing}]}
      container: {image: x, command: [echo, "{{inputs.parameters.the-text}}"]}
