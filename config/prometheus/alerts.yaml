# Rules for federators that are scraped as job="faas-federated". docs/reference/monitoring.md lists them.
groups:
  - name: faas-federated
    rules:
      - alert: FederationUnavailable
        expr: absent(up{job="faas-federated"} == 1)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No federator can be scraped.

      - alert: FederatorDown
        expr: up{job="faas-federated"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The federator {{ $labels.instance }} cannot be scraped.

      - alert: FederationNoBackendUp
        expr: max without (backend) (faas_federated_backend_up) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The federator {{ $labels.instance }} reaches no backend.

      - alert: FederationCallsRefused
        # Not 404s, which any caller can cause.
        expr: |
          sum without (instance, pod) (rate(faas_federated_refused_calls_total{code=~"429|5.."}[5m]))
            > 0.1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The federators themselves are answering calls with {{ $labels.code }}.

      - alert: FederationBackendDown
        expr: min without (instance, pod) (faas_federated_backend_up) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.backend }} is down. `faas-federated status` says why."

      - alert: FederationBackendNotListed
        expr: |
          min without (instance, pod) (
            faas_federated_backend_listed and faas_federated_backend_up == 1
          ) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.backend }} is up but does not list its functions. Check its login."

      - alert: FederationBackendErrors
        expr: |
          sum without (instance, pod, outcome) (rate(faas_federated_backend_calls_total{outcome="error"}[5m]))
            / sum without (instance, pod, outcome) (rate(faas_federated_backend_calls_total[5m]))
            > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the calls to {{ $labels.backend }} fail."

      - alert: FederationFunctionUnserved
        expr: max without (instance, pod) (faas_federated_unserved)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No copy can serve {{ $labels.function_name }}: {{ $labels.cause }}. `faas-federated status` says more."

      - alert: FederationCopyEjected
        expr: max without (instance, pod) (faas_federated_ejected_copies) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Copies on {{ $labels.backend }} are ejected: {{ $labels.cause }}. `faas-federated status` names them."

      - alert: FederationQueueFailing
        expr: min without (instance, pod) (faas_federated_backend_queue_up) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The queue of {{ $labels.backend }} keeps failing. Check its gateway's log, and NATS.

      - alert: FederationBackendNearlyFull
        expr: |
          max without (instance, pod) (
            avg_over_time(faas_federated_backend_inflight[5m]) / (faas_federated_backend_max_inflight > 0)
          ) > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.backend }} is at {{ $value | humanizePercentage }} of its max_inflight."

      - alert: FederationRoutingFileRejected
        expr: min without (instance, pod) (faas_federated_config_last_reload_successful) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The routing file is rejected. A federator that restarts with it will exit.

      - alert: FederationDrift
        # Well beyond the default sync.settle, so that what repairs itself stays quiet.
        expr: max without (instance, pod) (faas_federated_drift{kind!="differs"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Drift of the kind {{ $labels.kind }} persists. `faas-federated status` lists it.

      - alert: FederationRevisionWithdrawn
        expr: |
          max without (instance, pod, state) (faas_federated_release_share{state="withdrawn"})
            unless max without (instance, pod, state) (faas_federated_release_share{state="withdrawn"} offset 1h)
        labels: {severity: warning}
        annotations:
          summary: Revision {{ $labels.revision }} of {{ $labels.function_name }} was withdrawn.

      - alert: FederationRolloutStuck
        expr: max without (instance, pod, state) (faas_federated_release_share{state="stuck"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The rollout of {{ $labels.function_name }} is stuck. `faas-federated status` says why.

      - alert: FederationRepairsFailing
        expr: |
          sum without (instance, pod, outcome) (rate(faas_federated_background_writes_total{outcome="error"}[10m]))
            > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Background writes ({{ $labels.action }}) keep failing.

      - alert: FederationTeamUnknown
        expr: min without (instance, pod) (faas_federated_team_known) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The routes of team {{ $labels.team }} are unknown, so its calls are refused.

      - alert: FederationTeamProblem
        expr: max without (instance, pod) (faas_federated_team_problems) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The routes of team {{ $labels.team }} are not as given. `faas-federated status` says why.

      - alert: FederationQueueDown
        expr: min without (instance, pod) (faas_federated_queue_up) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: JetStream is away, so asynchronous calls are refused.

      - alert: FederationQueueLate
        expr: max without (instance, pod) (faas_federated_queue_oldest_seconds) > 900
        labels: {severity: warning}
        annotations:
          summary: A queued call to {{ $labels.function_name }} has waited for over 15 minutes.

      - alert: FederationQueuedCallsFailing
        expr: min without (instance, pod) (faas_federated_queue_last_failure_seconds) < 900
        labels: {severity: warning}
        annotations:
          summary: A queued call to {{ $labels.function_name }} has failed for good. `faas-federated queue list` says why.
