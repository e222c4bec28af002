# Test cases for the alerts, which prometheus_test.go runs with `promtool test rules`.
rule_files: [rules.json]
tests:
  - name: a healthy manager raises no alert
    interval: 1m
    input_series:
      - {series: 'windlass_runs_active{job="windlass", phase="Running"}', values: 1x60}
      - {series: 'controller_runtime_reconcile_total{job="windlass", controller="stage"}', values: 0+100x60}
      - {series: 'controller_runtime_reconcile_errors_total{job="windlass", controller="stage"}', values: 0+1x60}
      - {series: 'windlass_step_delay_seconds_bucket{job="windlass", le="1.024"}', values: 0+10x60}
      - {series: 'windlass_step_delay_seconds_bucket{job="windlass", le="+Inf"}', values: 0+10x60}
      - {series: 'windlass_attempts_total{job="windlass", phase="Failed"}', values: 0+100x60}
      - {series: 'windlass_attempts_total{job="windlass", phase="Error"}', values: 0+1x60}
      - {series: 'windlass_oldest_pending_run_seconds{job="windlass"}', values: 60x60}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 45m, exp_samples: []}
  - name: each trouble raises its own
    interval: 1m
    input_series:
      - {series: 'controller_runtime_reconcile_total{job="windlass", controller="stage"}', values: 0+100x60}
      - {series: 'controller_runtime_reconcile_errors_total{job="windlass", controller="stage"}', values: 0+50x60}
      - {series: 'windlass_step_delay_seconds_bucket{job="windlass", le="8.192"}', values: 0+1x60}
      - {series: 'windlass_step_delay_seconds_bucket{job="windlass", le="+Inf"}', values: 0+10x60}
      - {series: 'windlass_attempts_total{job="windlass", phase="Succeeded"}', values: 0+100x60}
      - {series: 'windlass_attempts_total{job="windlass", phase="Error"}', values: 0+20x60}
      - {series: 'windlass_oldest_pending_run_seconds{job="windlass"}', values: 4000x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 45m
        exp_samples:
          - {labels: '{alertname="WindlassHasNoLeader"}', value: 1}
          - {labels: '{alertname="WindlassReconcilesFail"}', value: 1}
          - {labels: '{alertname="WindlassStepsAreDelayed"}', value: 1}
          - {labels: '{alertname="WindlassAttemptsError"}', value: 1}
          - {labels: '{alertname="WindlassRunNeverStarts"}', value: 1}
