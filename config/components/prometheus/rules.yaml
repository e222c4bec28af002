apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: windlass
  namespace: windlass-system
spec:
  groups:
    - name: windlass
      rules:
        - alert: WindlassHasNoLeader
          expr: absent(windlass_runs_active{job="windlass"})
          for: 5m
          labels: {severity: critical}
          annotations: {summary: "No manager leads, so runs stand still."}
        - alert: WindlassReconcilesFail
          expr: >-
            sum by (controller) (rate(controller_runtime_reconcile_errors_total{job="windlass"}[5m]))
            / sum by (controller) (rate(controller_runtime_reconcile_total{job="windlass"}[5m])) > 0.2
          for: 15m
          labels: {severity: warning}
          annotations: {summary: "Over a fifth of a controller's reconciles fail. The manager's log says why."}
        - alert: WindlassStepsAreDelayed
          expr: histogram_quantile(0.9, sum by (le) (rate(windlass_step_delay_seconds_bucket{job="windlass"}[5m]))) > 5
          for: 15m
          labels: {severity: warning}
          annotations: {summary: "Stages start late. The manager or the API server is overloaded."}
        - alert: WindlassAttemptsError
          expr: >-
            sum(rate(windlass_attempts_total{job="windlass", phase="Error"}[15m]))
            / sum(rate(windlass_attempts_total{job="windlass"}[15m])) > 0.1
          for: 15m
          labels: {severity: warning}
          annotations: {summary: "Over a tenth of attempts end in Error, as when pods are lost or images cannot be pulled."}
        - alert: WindlassRunNeverStarts
          expr: max(windlass_oldest_pending_run_seconds{job="windlass"}) > 3600
          labels: {severity: info}
          annotations: {summary: "A run has been Pending for an hour. Its message says what for."}
