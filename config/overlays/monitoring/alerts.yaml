apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: appwrapper-alerts
  namespace: appwrapper-system
spec:
  groups:
  - name: appwrapper
    rules:
    - alert: AppWrapperQuotaHeldWithoutPods
      expr: max(appwrapper_idle_quota_seconds) > 600
      for: 5m
      labels:
        severity: warning
      annotations:
        summary: An AppWrapper has held quota with no pods for over 10 minutes.
        description: Its conditions give the cause. List them with kubectl get aw -A.
    # The operator itself forces a removal after 10 minutes, by default.
    - alert: AppWrapperStuckDeleting
      expr: max(appwrapper_deleting_seconds) > 900
      for: 5m
      labels:
        severity: warning
      annotations:
        summary: Removing an AppWrapper's pods has taken over 15 minutes, and it keeps its quota.
        description: Look for a finalizer on one of its pods or components.
    # Watches are renewed at least every 5 minutes.
    - alert: AppWrapperWatchStale
      expr: max by (resource) (appwrapper_watch_age_seconds) > 600
      for: 2m
      labels:
        severity: critical
      annotations:
        summary: The operator has not heard about {{ $labels.resource }} for over 10 minutes.
        description: Check its log for a missing permission or an unreachable API server.
    - alert: AppWrapperKueueModeMismatch
      expr: max(appwrapper_kueue_mode_mismatch) == 1
      for: 2m
      labels:
        severity: critical
      annotations:
        summary: Kueue and the operator disagree on who makes Workloads, so no AppWrapper starts.
        description: Compare integrations in ConfigMap kueue-manager-config with kueue.mode.
    - alert: AppWrapperGPUsIdle
      expr: >-
        sum by (namespace, queue) (appwrapper_resources_running
        * on (resource) group_left max by (resource) (appwrapper_gpus_per_unit))
        < sum by (namespace, queue) (appwrapper_resources_held
        * on (resource) group_left max by (resource) (appwrapper_gpus_per_unit)) / 2
      for: 30m
      labels:
        severity: warning
      annotations:
        summary: Running pods have under half of the GPUs that {{ $labels.namespace }} holds.
        description: kubectl appwrapper doctor names the AppWrappers.
    - alert: AppWrapperConfigInvalid
      expr: max(appwrapper_config_invalid) + max(appwrapper_kueue_config_invalid) > 0
      for: 2m
      labels:
        severity: critical
      annotations:
        summary: The operator's ConfigMap, or Kueue's, cannot be used.
        description: The last good config stays in use. kubectl appwrapper doctor says what is wrong.
    - alert: AppWrapperUsageNotCounted
      expr: >-
        max(appwrapper_queue_depth) unless on ()
        time() - max(appwrapper_usage_counted_timestamp_seconds) < 300
      for: 5m
      labels:
        severity: warning
      annotations:
        summary: The usage metric stands still, and AppWrappers that are deleted now may go unbilled.
        description: The operator's log says why it cannot use ConfigMap appwrapper-usage.
    - alert: AppWrapperOperatorDown
      expr: absent(appwrapper_leader == 1)
      for: 5m
      labels:
        severity: critical
      annotations:
        summary: No replica runs the controllers, so nothing is started, stopped or released.
        description: Run kubectl appwrapper doctor.
