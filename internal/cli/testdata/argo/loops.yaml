# exit: 0
# prints: linux-1
# prints: darwin-2
# prints: host03
# prints: host02
# prints: \[\{"n":1\},\{"n":2\},\{"n":3\}\]
# prints: odd 1
# prints: odd 3
# prints: \[\{"tag":"a"\},\{"tag":"b"\}\] \["a","b"\]
# prints: some succeeded
# prints: down 2
# prints: down 1
# never: odd 2|all failed|down 0
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: test-}
spec:
  entrypoint: main
  templates:
    - name: main
      parallelism: 1
      steps:
        - - name: maps
            template: say
            withItems: [{os: linux, cpus: 1}, {os: darwin, cpus: 2}]
            arguments: {parameters: [{name: the-text, value: "{{item.os}}-{{item.cpus}}"}]}
        - - {name: falling, template: say, withSequence: {start: "3", end: "2", format: "host%02d"}, arguments: {parameters: [{name: the-text, value: "{{item}}"}]}}
        - - {name: objects, template: say, withSequence: {start: "1", count: "3"}, arguments: {parameters: [{name: the-text, value: '{"n": {{item}}}'}]}}
        - - {name: gathered, template: say, arguments: {parameters: [{name: the-text, value: "{{steps.objects.outputs.result}}"}]}}
        - - name: filtered
            template: say
            withParam: "{{steps.objects.outputs.result}}"
            when: "{{item.n}} % 2 == 1"
            arguments: {parameters: [{name: the-text, value: "odd {{item.n}}"}]}
        - - {name: tags, template: tag, withItems: [a, b], arguments: {parameters: [{name: tag, value: "{{item}}"}]}}
        - - {name: both, template: say, arguments: {parameters: [{name: the-text, value: "{{steps.tags.outputs.parameters}} {{steps.tags.outputs.parameters.tag}}"}]}}
        - - {name: mixed, template: mixed}
        - - {name: down, template: down, arguments: {parameters: [{name: from, value: 2}]}}
    - name: tag
      inputs: {parameters: [{name: tag}]}
      container: {image: x, command: ["true"]}
      outputs: {parameters: [{name: tag, value: "{{inputs.parameters.tag}}"}]}
    - name: mixed
      dag:
        tasks:
          - {name: tries, withItems: ["true", "false"], inline: {inputs: {parameters: [{name: c}]}, container: {image: x, command: ["{{inputs.parameters.c}}"]}}, arguments: {parameters: [{name: c, value: "{{item}}"}]}}
          - {name: some, depends: tries.AnySucceeded, template: say, arguments: {parameters: [{name: the-text, value: some succeeded}]}}
          - {name: none, depends: some && !tries.AllFailed, inline: {suspend: {duration: "0"}}}
    - name: down
      inputs: {parameters: [{name: from}]}
      steps:
        - - {name: say, template: say, arguments: {parameters: [{name: the-text, value: "down {{inputs.parameters.from}}"}]}}
        - - {name: again, template: down, when: "{{inputs.parameters.from}} > 1", arguments: {parameters: [{name: from, value: "{{=asInt(inputs.parameters.from) - 1}}"}]}}
    - name: say
      inputs: {parameters: [{name: the-text, default: nothing}]}
      container: {image: x, command: [echo, "{{inputs.parameters.the-text}}"]}
