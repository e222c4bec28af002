# This workflow makes an HTTP call, which needs no pod of its own. The next stage uses the response.
#
#   windlass run --local examples/http.yaml -p url=https://example.com/
apiVersion: windlass.dev/v1alpha1
kind: Workflow
metadata:
  name: http
spec:
  params:
    - {name: url, description: an address that answers GET with 200}
  stages:
    - name: fetch
      timeout: 20s
      retry: {limit: 2}
      http:
        url: "${{ params.url }}"
        headers:
          - {name: User-Agent, value: "windlass/${{ run.name }}"}
        successCondition: "${{ response.statusCode == 200 }}"
      outputs: # every call also has the output statusCode
        - {name: length, value: "${{ size(response.body) }}"}

    - name: report
      container:
        image: busybox:1.35
        script: |
          echo "the response has ${{ stages.fetch.outputs.length }} characters"
  outputs:
    - {name: status, value: "${{ stages.fetch.outputs.statusCode }}"}
    - {name: length, value: "${{ stages.fetch.outputs.length }}"}
