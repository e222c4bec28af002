# This workflow releases a version. After a person approves, it starts a canary, polls its health, and then promotes
# it or rolls it back. It needs a deployment service that accepts a POST at /canary, /promote and /rollback, and
# answers GET /health with {"state": ...}. Start it with `-p url=...`, and then approve it:
#
#   windlass approve @latest
apiVersion: v1
kind: Secret
metadata: {name: deployer}
stringData: {token: an-example}
---
apiVersion: windlass.dev/v1alpha1
kind: Workflow
metadata: {name: release}
spec:
  params:
    - {name: url, description: "the deployment service"}
    - {name: version, default: "1.10"}
  locks: [{name: production}]
  templates:
    - name: order
      params: [{name: url}, {name: action}, {name: version}]
      http:
        method: POST
        url: "${{ params.url }}/${{ params.action }}"
        headers: [{name: Authorization, prefix: "Bearer ", valueFrom: {secretKeyRef: {name: deployer, key: token}}}]
        json: {version: "${{ params.version }}"}
  stages:
    - name: sign-off
      approval: {prompt: "Ship ${{ params.version }}?"}
    - name: canary
      needs: [sign-off]
      uses: {template: order}
      with: {url: "${{ params.url }}", action: canary, version: "${{ params.version }}"}
    - name: watch
      needs: [canary]
      timeout: 15m
      http:
        url: "${{ params.url }}/health"
        query: {version: "${{ params.version }}"}
        pollInterval: 1s
        successCondition: response.json.state == 'healthy'
        failureCondition: response.json.state == 'degraded'
    - name: promote
      needs: [watch]
      uses: {template: order}
      with: {url: "${{ params.url }}", action: promote, version: "${{ params.version }}"}
  finally:
    # This also runs after a timeout, after `windlass stop`, and if the canary's outcome is unknown.
    - name: rollback
      when: stages.canary.phase != 'Omitted' && stages.promote.phase != 'Succeeded'
      uses: {template: order}
      with: {url: "${{ params.url }}", action: rollback, version: "${{ params.version }}"}
