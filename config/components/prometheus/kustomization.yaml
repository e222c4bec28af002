# For the Prometheus Operator, and for the sidecar with which Grafana finds dashboards.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - monitor.yaml
  - rules.yaml
configMapGenerator:
  - name: windlass-dashboard
    namespace: windlass-system
    files: [windlass.json=dashboard.json]
    options:
      disableNameSuffixHash: true
      labels:
        grafana_dashboard: "1"
