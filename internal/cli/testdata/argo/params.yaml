# exit: 0
# prints: Beagle 1\.10 \$\{\{ no \}\} \{\{ \.Values\.x \}\} \$1\.10
# prints: hull of Beagle in inner
# prints: from the map
# prints: nothing
# prints: 7 2\.5 BEAGLE
# prints: script got first
# prints: pasted Beagle
# prints: \[INFO\] 1\.10 7 \[ok\]
# prints: \["\[INFO\] 1\.10 7 \[ok\]"\]
# also: (?m)^sum=7$
apiVersion: v1
kind: ConfigMap
metadata: {name: site}
data: {greeting: from the map}
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: test-}
spec:
  entrypoint: main
  arguments: {parameters: [{name: ship-name, value: Beagle}, {name: version, value: "1.10"}, {name: n, value: 5}]}
  templates:
    - name: main
      inputs: {parameters: [{name: version}]}
      steps:
        - - name: Plain
            template: say
            arguments: {parameters: [{name: the-text, value: "{{workflow.parameters.ship-name}} {{inputs.parameters.version}} ${{ no }} {{ .Values.x }} ${{inputs.parameters.version}}"}, {name: unused, value: x}]}
        - - {name: plain, template: outer}
        - - {name: looked-up, template: say, arguments: {parameters: [{name: the-text, valueFrom: {configMapKeyRef: {name: site, key: greeting}}}]}}
          - {name: skipped, template: sum, when: "{{workflow.parameters.n}} > 10"}
        - - {name: falls-back, template: say, arguments: {parameters: [{name: the-text, value: "{{steps.skipped.outputs.parameters.total}}"}]}}
          - {name: sum, template: sum}
        - - name: computed
            template: say
            arguments: {parameters: [{name: the-text, value: "{{steps.sum.outputs.parameters.total}} {{=asInt(workflow.parameters.n) / 2}} {{=upper(workflow.parameters['ship-name'])}}"}]}
        - - {name: scripted, inline: {script: {image: x, command: [sh, -c], args: ['. "$1"', first], source: "#!/bin/false\necho script got $0"}}}
        - - name: expanded
            inline: {container: {image: x, command: [sh, -c, "echo pasted $(SHIP)"], env: [{name: SHIP, value: "{{workflow.parameters.ship-name}}"}]}}
        - - name: each
            withItems: [INFO]
            inline: {container: {image: x, command: [echo, "[{{item}}] {{inputs.parameters.version}} {{steps.sum.outputs.parameters.total}} [ok]"]}}
        - - {name: all, template: say, arguments: {parameters: [{name: the-text, value: "{{steps.each.outputs.result}}"}]}}
      outputs: {parameters: [{name: sum, valueFrom: {parameter: "{{steps.sum.outputs.parameters.total}}"}}]}
    - name: outer
      dag: {tasks: [{name: inner, template: deep}]}
    - name: deep
      container: {image: x, command: [sh, -c, "echo hull of {{workflow.parameters.ship-name}} in {{tasks.name}}"]}
    - name: sum
      script: {image: x, command: [sh], source: "echo $(({{workflow.parameters.n}} + 2)) >{{outputs.parameters.total.path}}"}
      outputs: {parameters: [{name: total, valueFrom: {path: $DIR/total}}]}
    - name: say
      inputs: {parameters: [{name: the-text, default: nothing}]}
      container: {image: x, command: [echo, "{{inputs.parameters.the-text}}"]}
