# This run passes files between stages. The first stage writes a folder, a loop converts each file in it, and the last
# stage joins the converted files.
#
#   windlass run --local examples/artifacts.yaml
apiVersion: windlass.dev/v1alpha1
kind: WorkflowRun
metadata: {name: artifacts}
spec:
  workflow:
    stages:
      - name: write
        container:
          image: busybox:1.35
          script: |
            mkdir "$OUTPUTS/pages"
            echo "heave away" > "$OUTPUTS/pages/verse"
            echo "haul away" > "$OUTPUTS/pages/chorus"
        outputs: [{name: pages, type: artifact}]
      - name: shout
        forEach: [verse, chorus]
        inputs:
          - {name: page, value: "${{ stages.write.outputs.pages }}", subPath: "${{ item }}"}
        container: {image: "busybox:1.35", script: 'tr a-z A-Z < "$INPUTS/page" > "$OUTPUTS/page"'}
        outputs: [{name: page, type: artifact}]
      - name: bind
        inputs: [{name: pages, value: "${{ stages.shout.outputs.page }}"}]
        container: {image: "busybox:1.35", script: 'echo $(cat "$INPUTS/pages/0" "$INPUTS/pages/1")'}
        outputs: [{name: song, stdout: true}]
    outputs: [{name: song, value: "${{ stages.bind.outputs.song }}"}]
