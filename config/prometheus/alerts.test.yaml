# promtool test rules alerts.test.yaml
# Each case has series that must fire beside similar ones that must not.
rule_files: [alerts.yaml]
tests:
  - name: one federator stops, then the other
    interval: 1m
    input_series:
      - {series: 'up{job="faas-federated",instance="a"}', values: 0x20}
      - {series: 'up{job="faas-federated",instance="b"}', values: 1x10 0x10}
      - {series: 'up{job="other",instance="c"}', values: 0x10 1x10}
    alert_rule_test:
      - {eval_time: 10m, alertname: FederationUnavailable, exp_alerts: []}
      - eval_time: 10m
        alertname: FederatorDown
        exp_alerts:
          - exp_labels: {severity: warning, job: faas-federated, instance: a}
            exp_annotations: {summary: The federator a cannot be scraped.}
      - eval_time: 13m
        alertname: FederationUnavailable
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: No federator can be scraped.}

  - name: a backend that both federators have lost alerts once, and a blip not at all
    interval: 1m
    input_series:
      - {series: 'faas_federated_backend_up{instance="a",backend="east"}', values: 0x20}
      - {series: 'faas_federated_backend_up{instance="b",backend="east"}', values: 0x20}
      - {series: 'faas_federated_backend_up{instance="a",backend="west"}', values: 1x4 0 1x15}
      - {series: 'faas_federated_backend_up{instance="b",backend="west"}', values: 1x10 0x10}
    alert_rule_test:
      - eval_time: 5m
        alertname: FederationBackendDown
        exp_alerts:
          - exp_labels: {severity: warning, backend: east}
            exp_annotations: {summary: "east is down. `faas-federated status` says why."}
      - {eval_time: 5m, alertname: FederationNoBackendUp, exp_alerts: []}
      - eval_time: 13m
        alertname: FederationNoBackendUp
        exp_alerts:
          - exp_labels: {severity: critical, instance: b}
            exp_annotations: {summary: The federator b reaches no backend.}

  - name: a failed listing matters only while the backend is up
    interval: 1m
    input_series:
      - {series: 'faas_federated_backend_up{backend="east"}', values: 0x10}
      - {series: 'faas_federated_backend_listed{backend="east"}', values: 0x10}
      - {series: 'faas_federated_backend_up{backend="west"}', values: 1x10}
      - {series: 'faas_federated_backend_listed{backend="west"}', values: 0x10}
    alert_rule_test:
      - eval_time: 6m
        alertname: FederationBackendNotListed
        exp_alerts:
          - exp_labels: {severity: warning, backend: west}
            exp_annotations: {summary: west is up but does not list its functions. Check its login.}

  - name: failing calls
    interval: 1m
    input_series:
      - {series: 'faas_federated_refused_calls_total{code="404"}', values: 0+600x20}
      - {series: 'faas_federated_refused_calls_total{code="503"}', values: 0+60x20}
      - {series: 'faas_federated_refused_calls_total{code="504"}', values: 0+1x20}
      - {series: 'faas_federated_backend_calls_total{backend="east",outcome="ok"}', values: 0+80x20}
      - {series: 'faas_federated_backend_calls_total{backend="east",outcome="error"}', values: 0+20x20}
      - {series: 'faas_federated_backend_calls_total{backend="west",outcome="ok"}', values: 0+99x20}
      - {series: 'faas_federated_backend_calls_total{backend="west",outcome="error"}', values: 0+1x20}
    alert_rule_test:
      - eval_time: 15m
        alertname: FederationCallsRefused
        exp_alerts:
          - exp_labels: {severity: critical, code: "503"}
            exp_annotations: {summary: The federators themselves are answering calls with 503.}
      - eval_time: 15m
        alertname: FederationBackendErrors
        exp_alerts:
          - exp_labels: {severity: warning, backend: east}
            exp_annotations: {summary: 20% of the calls to east fail.}

  - name: a backend without a limit is never full
    interval: 1m
    input_series:
      - {series: 'faas_federated_backend_inflight{backend="east"}', values: 95x10}
      - {series: 'faas_federated_backend_max_inflight{backend="east"}', values: 100x10}
      - {series: 'faas_federated_backend_inflight{backend="west"}', values: 95x10}
      - {series: 'faas_federated_backend_max_inflight{backend="west"}', values: 0x10}
      - {series: 'faas_federated_backend_inflight{backend="lambda"}', values: 95x10}
    alert_rule_test:
      - eval_time: 10m
        alertname: FederationBackendNearlyFull
        exp_alerts:
          - exp_labels: {severity: warning, backend: east}
            exp_annotations: {summary: east is at 95% of its max_inflight.}

  - name: a routing file is rejected, then mended
    interval: 1m
    input_series:
      - {series: 'faas_federated_config_last_reload_successful{instance="a"}', values: 1 0x4 1x4}
      - {series: 'faas_federated_config_last_reload_successful{instance="b"}', values: 1x10}
    alert_rule_test:
      - eval_time: 4m
        alertname: FederationRoutingFileRejected
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The routing file is rejected. A federator that restarts with it will exit.
      - {eval_time: 7m, alertname: FederationRoutingFileRejected, exp_alerts: []}

  - name: only drift and failed repairs that last
    interval: 1m
    input_series:
      - {series: 'faas_federated_drift{kind="conflict"}', values: 1x40}
      - {series: 'faas_federated_drift{kind="pending"}', values: 0x25 3x15}
      - {series: 'faas_federated_background_writes_total{action="create",outcome="error"}', values: 0+1x40}
      - {series: 'faas_federated_background_writes_total{action="delete",outcome="error"}', values: 0x30 1x10}
      - {series: 'faas_federated_background_writes_total{action="delete",outcome="ok"}', values: 0+1x40}
    alert_rule_test:
      - eval_time: 35m
        alertname: FederationDrift
        exp_alerts:
          - exp_labels: {severity: warning, kind: conflict}
            exp_annotations:
              summary: Drift of the kind conflict persists. `faas-federated status` lists it.
      - eval_time: 35m
        alertname: FederationRepairsFailing
        exp_alerts:
          - exp_labels: {severity: warning, action: create}
            exp_annotations: {summary: Background writes (create) keep failing.}

  - name: a withdrawal alerts for an hour, and a rollout only once it is stuck
    interval: 1m
    input_series:
      - {series: 'faas_federated_release_share{instance="a",function_name="pay",revision="2",state="withdrawn"}', values: 0x80}
      - {series: 'faas_federated_release_share{instance="a",function_name="shop",revision="3",state="stuck"}', values: 0.05x80}
      - {series: 'faas_federated_release_share{instance="a",function_name="cart",revision="4",state="holding"}', values: 0.05x80}
    alert_rule_test:
      - eval_time: 10m
        alertname: FederationRevisionWithdrawn
        exp_alerts:
          - exp_labels: {severity: warning, function_name: pay, revision: "2"}
            exp_annotations: {summary: Revision 2 of pay was withdrawn.}
      - {eval_time: 70m, alertname: FederationRevisionWithdrawn, exp_alerts: []}
      - eval_time: 10m
        alertname: FederationRolloutStuck
        exp_alerts:
          - exp_labels: {severity: warning, function_name: shop, revision: "3"}
            exp_annotations:
              summary: The rollout of shop is stuck. `faas-federated status` says why.

  - name: one federator that lacks a team's routes is enough
    interval: 1m
    input_series:
      - {series: 'faas_federated_team_known{instance="a",team="shop"}', values: 0x20}
      - {series: 'faas_federated_team_known{instance="b",team="shop"}', values: 1x20}
      - {series: 'faas_federated_team_problems{instance="a",team="shop"}', values: 1x20}
    alert_rule_test:
      - eval_time: 2m
        alertname: FederationTeamUnknown
        exp_alerts:
          - exp_labels: {severity: critical, team: shop}
            exp_annotations: {summary: "The routes of team shop are unknown, so its calls are refused."}
      - eval_time: 16m
        alertname: FederationTeamProblem
        exp_alerts:
          - exp_labels: {severity: warning, team: shop}
            exp_annotations:
              summary: The routes of team shop are not as given. `faas-federated status` says why.

  - name: the alerts on ejections name the cause, and a blip is quiet
    interval: 1m
    input_series:
      - {series: 'faas_federated_ejected_copies{instance="a",backend="east",cause="hung"}', values: 2x10}
      - {series: 'faas_federated_ejected_copies{instance="a",backend="west",cause="5xx"}', values: 0x4 1 0x5}
      - {series: 'faas_federated_unserved{instance="a",function_name="shop",cause="stopped"}', values: 1x10}
      - {series: 'faas_federated_backend_queue_up{instance="a",backend="east"}', values: 0x10}
      - {series: 'faas_federated_backend_queue_up{instance="a",backend="west"}', values: 1x10}
    alert_rule_test:
      - eval_time: 6m
        alertname: FederationCopyEjected
        exp_alerts:
          - exp_labels: {severity: warning, backend: east, cause: hung}
            exp_annotations: {summary: "Copies on east are ejected: hung. `faas-federated status` names them."}
      - eval_time: 6m
        alertname: FederationFunctionUnserved
        exp_alerts:
          - exp_labels: {severity: critical, function_name: shop, cause: stopped}
            exp_annotations: {summary: "No copy can serve shop: stopped. `faas-federated status` says more."}
      - eval_time: 6m
        alertname: FederationQueueFailing
        exp_alerts:
          - exp_labels: {severity: warning, backend: east}
            exp_annotations: {summary: "The queue of east keeps failing. Check its gateway's log, and NATS."}

  - name: the queue is away, a call waits long, and a call has just failed
    interval: 1m
    input_series:
      - {series: 'faas_federated_queue_up{instance="a"}', values: 1x4 0x5}
      - {series: 'faas_federated_queue_oldest_seconds{instance="a",function_name="late"}', values: 901x10}
      - {series: 'faas_federated_queue_oldest_seconds{instance="a",function_name="busy"}', values: 30x10}
      - {series: 'faas_federated_queue_last_failure_seconds{instance="a",function_name="new"}', values: 0+60x10}
      - {series: 'faas_federated_queue_last_failure_seconds{instance="a",function_name="old"}', values: 900+60x10}
    alert_rule_test:
      - {eval_time: 5m, alertname: FederationQueueDown, exp_alerts: []}
      - eval_time: 7m
        alertname: FederationQueueDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "JetStream is away, so asynchronous calls are refused."}
      - eval_time: 7m
        alertname: FederationQueueLate
        exp_alerts:
          - exp_labels: {severity: warning, function_name: late}
            exp_annotations: {summary: A queued call to late has waited for over 15 minutes.}
      - eval_time: 7m
        alertname: FederationQueuedCallsFailing
        exp_alerts:
          - exp_labels: {severity: warning, function_name: new}
            exp_annotations: {summary: A queued call to new has failed for good. `faas-federated queue list` says why.}
