{{/* Generated from config/ by `make generate`. */}}
{{- if .Values.overlays.monitoring }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: appwrapper-metrics-scraper
  namespace: "{{ .Release.Namespace }}"
  labels:
    app.kubernetes.io/version: 0.3.0
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: appwrapper-metrics-token
  namespace: "{{ .Release.Namespace }}"
  annotations:
    kubernetes.io/service-account.name: appwrapper-metrics-scraper
  labels:
    app.kubernetes.io/version: 0.3.0
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: appwrapper-metrics-scraper-rolebinding
  labels:
    app.kubernetes.io/version: 0.3.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: appwrapper-metrics-reader
subjects:
- kind: ServiceAccount
  name: appwrapper-metrics-scraper
  namespace: "{{ .Release.Namespace }}"
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: appwrapper-controller-manager-metrics-monitor
  namespace: "{{ .Release.Namespace }}"
  labels: {{ merge (dict "app.kubernetes.io/version" "0.3.0") .Values.monitoring.labels | toJson }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: appwrapper
      control-plane: controller-manager
  endpoints:
  - port: https
    path: /metrics
    scheme: https
    honorLabels: true
    authorization:
      credentials:
        name: appwrapper-metrics-token
        key: token
    tlsConfig:
      insecureSkipVerify: true
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: appwrapper-alerts
  namespace: "{{ .Release.Namespace }}"
  labels: {{ merge (dict "app.kubernetes.io/version" "0.3.0") .Values.monitoring.labels | toJson }}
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
    - alert: AppWrapperStuckDeleting
      expr: max(appwrapper_deleting_seconds) > 900
      for: 5m
      labels:
        severity: warning
      annotations:
        summary: Removing an AppWrapper's pods has taken over 15 minutes, and it keeps its quota.
        description: Look for a finalizer on one of its pods or components.
    - alert: AppWrapperWatchStale
      expr: max by (resource) (appwrapper_watch_age_seconds) > 600
      for: 2m
      labels:
        severity: critical
      annotations:
        summary: The operator has not heard about {{ "{{" }} $labels.resource }} for over 10 minutes.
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
      expr: sum by (namespace, queue) (appwrapper_resources_running * on (resource) group_left max by (resource) (appwrapper_gpus_per_unit)) < sum by (namespace, queue) (appwrapper_resources_held * on (resource) group_left max by (resource) (appwrapper_gpus_per_unit)) / 2
      for: 30m
      labels:
        severity: warning
      annotations:
        summary: Running pods have under half of the GPUs that {{ "{{" }} $labels.namespace }} holds.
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
      expr: max(appwrapper_queue_depth) unless on () time() - max(appwrapper_usage_counted_timestamp_seconds) < 300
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
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: appwrapper-dashboard
  namespace: "{{ .Release.Namespace }}"
  labels:
    grafana_dashboard: '1'
    app.kubernetes.io/version: 0.3.0
data:
  dashboard.json: |
    {
      "title": "AppWrappers",
      "uid": "kueue-appwrapper",
      "schemaVersion": 39,
      "refresh": "1m",
      "time": {"from": "now-24h", "to": "now"},
      "templating": {"list": [
        {
          "name": "source",
          "type": "datasource",
          "query": "prometheus"
        },
        {
          "name": "namespace",
          "type": "query",
          "datasource": {"type": "prometheus", "uid": "$source"},
          "query": "label_values({__name__=~\"appwrapper_(wrappers|resource_seconds_total)\"}, namespace)",
          "refresh": 2,
          "multi": true,
          "includeAll": true,
          "allValue": ".+",
          "current": {"text": "All", "value": "$__all"}
        },
        {
          "name": "resource",
          "type": "query",
          "datasource": {"type": "prometheus", "uid": "$source"},
          "query": "label_values({__name__=~\"appwrapper_(cluster_queue_quota|resources_held)\"}, resource)",
          "refresh": 2,
          "current": {"text": "nvidia.com/gpu", "value": "nvidia.com/gpu"}
        }
      ]},
      "panels": [
        {
          "type": "row",
          "title": "Quota",
          "gridPos": {"x": 0, "y": 0, "w": 24, "h": 1}
        },
        {
          "type": "table",
          "title": "Quota now, with jobs of all kinds",
          "gridPos": {"x": 0, "y": 1, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "$source"},
          "fieldConfig": {"defaults": {"unit": "none"}},
          "options": {"sortBy": [{"displayName": "Quota", "desc": true}]},
          "transformations": [{"id": "merge", "options": {}}, {"id": "organize", "options": {"excludeByName": {"Time": true}, "renameByName": {"Value #A": "Quota", "Value #B": "Reserved", "Value #C": "Borrowed"}}}],
          "targets": [{"refId": "A", "expr": "max by (cluster_queue, flavor) (appwrapper_cluster_queue_quota{resource=\"$resource\"})", "instant": true, "range": false, "format": "table"}, {"refId": "B", "expr": "max by (cluster_queue, flavor) (appwrapper_cluster_queue_reserved{resource=\"$resource\"})", "instant": true, "range": false, "format": "table"}, {"refId": "C", "expr": "max by (cluster_queue, flavor) (appwrapper_cluster_queue_borrowed{resource=\"$resource\"})", "instant": true, "range": false, "format": "table"}]
        },
        {
          "type": "timeseries",
          "title": "Reserved",
          "gridPos": {"x": 8, "y": 1, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "$source"},
          "fieldConfig": {"defaults": {"unit": "none", "min": 0}},
          "targets": [{"refId": "A", "expr": "max by (cluster_queue, flavor) (appwrapper_cluster_queue_reserved{resource=\"$resource\"})", "legendFormat": "{{ "{{" }}cluster_queue}} / {{ "{{" }}flavor}}"}]
        },
        {
          "type": "timeseries",
          "title": "Borrowed",
          "gridPos": {"x": 16, "y": 1, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "$source"},
          "fieldConfig": {"defaults": {"unit": "none", "min": 0}},
          "targets": [{"refId": "A", "expr": "max by (cluster_queue, flavor) (appwrapper_cluster_queue_borrowed{resource=\"$resource\"})", "legendFormat": "{{ "{{" }}cluster_queue}} / {{ "{{" }}flavor}}"}]
        },
        {
          "type": "row",
          "title": "Who holds",
          "gridPos": {"x": 0, "y": 9, "w": 24, "h": 1}
        },
        {
          "type": "timeseries",
          "title": "Held",
          "gridPos": {"x": 0, "y": 10, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "$source"},
          "fieldConfig": {"defaults": {"unit": "none", "min": 0}},
          "targets": [{"refId": "A", "expr": "sum by (namespace, queue) (appwrapper_resources_held{namespace=~\"$namespace\", resource=\"$resource\"})", "legendFormat": "{{ "{{" }}namespace}} / {{ "{{" }}queue}}"}]
        },
        {
          "type": "timeseries",
          "title": "Held, by user",
          "gridPos": {"x": 8, "y": 10, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "$source"},
          "fieldConfig": {"defaults": {"unit": "none", "min": 0}},
          "targets": [{"refId": "A", "expr": "sum by (user) (rate(appwrapper_resource_seconds_total{namespace=~\"$namespace\", resource=\"$resource\"}[$__rate_interval])) > 0", "legendFormat": "{{ "{{" }}user}}"}]
        },
        {
          "type": "timeseries",
          "title": "Idle: held, and in no running pod",
          "gridPos": {"x": 16, "y": 10, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "$source"},
          "fieldConfig": {"defaults": {"unit": "none", "min": 0}},
          "targets": [{"refId": "A", "expr": "sum by (namespace, queue) (appwrapper_resources_held{namespace=~\"$namespace\", resource=\"$resource\"}) - sum by (namespace, queue) (appwrapper_resources_running{namespace=~\"$namespace\", resource=\"$resource\"})", "legendFormat": "{{ "{{" }}namespace}} / {{ "{{" }}queue}}"}]
        },
        {
          "type": "row",
          "title": "Hours",
          "gridPos": {"x": 0, "y": 18, "w": 24, "h": 1}
        },
        {
          "type": "table",
          "title": "Hours held, in the chosen time",
          "gridPos": {"x": 0, "y": 19, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "$source"},
          "fieldConfig": {"defaults": {"unit": "none"}},
          "options": {"sortBy": [{"displayName": "Hours", "desc": true}]},
          "transformations": [{"id": "merge", "options": {}}, {"id": "organize", "options": {"excludeByName": {"Time": true}, "renameByName": {"Value": "Hours"}}}],
          "targets": [{"refId": "A", "expr": "sum by (namespace, queue) (increase(appwrapper_resource_seconds_total{namespace=~\"$namespace\", resource=\"$resource\"}[$__range])) / 3600 > 0", "instant": true, "range": false, "format": "table"}]
        },
        {
          "type": "table",
          "title": "Hours by user and flavor, in the chosen time",
          "gridPos": {"x": 8, "y": 19, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "$source"},
          "fieldConfig": {"defaults": {"unit": "none"}},
          "options": {"sortBy": [{"displayName": "Hours", "desc": true}]},
          "transformations": [{"id": "merge", "options": {}}, {"id": "organize", "options": {"excludeByName": {"Time": true}, "renameByName": {"Value": "Hours"}}}],
          "targets": [{"refId": "A", "expr": "sum by (user, flavor) (increase(appwrapper_resource_seconds_total{namespace=~\"$namespace\", resource=\"$resource\"}[$__range])) / 3600 > 0", "instant": true, "range": false, "format": "table"}]
        },
        {
          "type": "table",
          "title": "Hours billed, this month and the last",
          "gridPos": {"x": 16, "y": 19, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "$source"},
          "fieldConfig": {"defaults": {"unit": "none"}},
          "options": {"sortBy": [{"displayName": "month", "desc": true}]},
          "transformations": [{"id": "merge", "options": {}}, {"id": "organize", "options": {"excludeByName": {"Time": true}, "renameByName": {"Value": "Hours"}}}],
          "targets": [{"refId": "A", "expr": "sum by (month, namespace, user) (appwrapper_resource_seconds_total{namespace=~\"$namespace\", resource=\"$resource\"}) / 3600", "instant": true, "range": false, "format": "table"}]
        },
        {
          "type": "row",
          "title": "Who waits",
          "gridPos": {"x": 0, "y": 27, "w": 24, "h": 1}
        },
        {
          "type": "timeseries",
          "title": "Waited for",
          "gridPos": {"x": 0, "y": 28, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "$source"},
          "fieldConfig": {"defaults": {"unit": "none", "min": 0}},
          "targets": [{"refId": "A", "expr": "sum by (namespace, queue) (appwrapper_resources_waiting{namespace=~\"$namespace\", resource=\"$resource\"})", "legendFormat": "{{ "{{" }}namespace}} / {{ "{{" }}queue}}"}]
        },
        {
          "type": "timeseries",
          "title": "Longest wait now",
          "gridPos": {"x": 8, "y": 28, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "$source"},
          "fieldConfig": {"defaults": {"unit": "s", "min": 0}},
          "targets": [{"refId": "A", "expr": "max by (namespace, queue) (appwrapper_longest_wait_seconds{namespace=~\"$namespace\"})", "legendFormat": "{{ "{{" }}namespace}} / {{ "{{" }}queue}}"}]
        },
        {
          "type": "timeseries",
          "title": "Wait until the start, 90th percentile",
          "gridPos": {"x": 16, "y": 28, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "$source"},
          "fieldConfig": {"defaults": {"unit": "s", "min": 0}},
          "targets": [{"refId": "A", "expr": "histogram_quantile(0.9, sum by (le, namespace, queue) (rate(appwrapper_wait_seconds_bucket{namespace=~\"$namespace\"}[1h])))", "legendFormat": "{{ "{{" }}namespace}} / {{ "{{" }}queue}}"}]
        },
        {
          "type": "row",
          "title": "Failures",
          "gridPos": {"x": 0, "y": 36, "w": 24, "h": 1}
        },
        {
          "type": "timeseries",
          "title": "AppWrappers by phase",
          "gridPos": {"x": 0, "y": 37, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "$source"},
          "fieldConfig": {"defaults": {"unit": "none", "min": 0}},
          "targets": [{"refId": "A", "expr": "sum by (phase) (appwrapper_wrappers{namespace=~\"$namespace\"})", "legendFormat": "{{ "{{" }}phase}}"}]
        },
        {
          "type": "table",
          "title": "Attempts that ended in the last hour",
          "gridPos": {"x": 8, "y": 37, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "$source"},
          "fieldConfig": {"defaults": {"unit": "none"}},
          "options": {"sortBy": [{"displayName": "Attempts", "desc": true}]},
          "transformations": [{"id": "merge", "options": {}}, {"id": "organize", "options": {"excludeByName": {"Time": true}, "renameByName": {"Value": "Attempts"}}}],
          "targets": [{"refId": "A", "expr": "sum by (namespace, end) (floor(increase(appwrapper_attempts_total{namespace=~\"$namespace\"}[1h]))) > 0", "instant": true, "range": false, "format": "table"}]
        },
        {
          "type": "table",
          "title": "AppWrappers that failed in the last hour",
          "gridPos": {"x": 16, "y": 37, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "$source"},
          "fieldConfig": {"defaults": {"unit": "none"}},
          "options": {"sortBy": [{"displayName": "Failed", "desc": true}]},
          "transformations": [{"id": "merge", "options": {}}, {"id": "organize", "options": {"excludeByName": {"Time": true}, "renameByName": {"Value": "Failed"}}}],
          "targets": [{"refId": "A", "expr": "sum by (namespace) (floor(increase(appwrapper_phase_total{namespace=~\"$namespace\", phase=\"Failed\"}[1h])))", "instant": true, "range": false, "format": "table"}]
        },
        {
          "type": "row",
          "title": "The operator",
          "gridPos": {"x": 0, "y": 45, "w": 24, "h": 1}
        },
        {
          "type": "timeseries",
          "title": "Replicas by version",
          "gridPos": {"x": 0, "y": 46, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "$source"},
          "fieldConfig": {"defaults": {"unit": "none", "min": 0}},
          "targets": [{"refId": "A", "expr": "sum by (version) (appwrapper_build_info)", "legendFormat": "{{ "{{" }}version}}"}]
        },
        {
          "type": "timeseries",
          "title": "Leaders",
          "gridPos": {"x": 8, "y": 46, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "$source"},
          "fieldConfig": {"defaults": {"unit": "none", "min": 0}},
          "targets": [{"refId": "A", "expr": "sum(appwrapper_leader)", "legendFormat": "leaders"}]
        },
        {
          "type": "timeseries",
          "title": "Config or mode is wrong",
          "gridPos": {"x": 16, "y": 46, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "$source"},
          "fieldConfig": {"defaults": {"unit": "none", "min": 0}},
          "targets": [{"refId": "A", "expr": "max(appwrapper_config_invalid) + max(appwrapper_kueue_config_invalid) + max(appwrapper_kueue_mode_mismatch)", "legendFormat": "problems"}]
        },
        {
          "type": "timeseries",
          "title": "Reconciles a second",
          "gridPos": {"x": 0, "y": 54, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "$source"},
          "fieldConfig": {"defaults": {"unit": "none", "min": 0}},
          "targets": [{"refId": "A", "expr": "sum by (result) (rate(controller_runtime_reconcile_total{controller=\"appwrapper\"}[5m]))", "legendFormat": "{{ "{{" }}result}}"}]
        },
        {
          "type": "timeseries",
          "title": "Webhook answers, 99th percentile",
          "gridPos": {"x": 8, "y": 54, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "$source"},
          "fieldConfig": {"defaults": {"unit": "s", "min": 0}},
          "targets": [{"refId": "A", "expr": "histogram_quantile(0.99, sum by (le, webhook) (rate(appwrapper_webhook_duration_seconds_bucket[5m])))", "legendFormat": "{{ "{{" }}webhook}}"}]
        },
        {
          "type": "timeseries",
          "title": "Age of the stalest watch",
          "gridPos": {"x": 16, "y": 54, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "$source"},
          "fieldConfig": {"defaults": {"unit": "s", "min": 0}},
          "targets": [{"refId": "A", "expr": "max(appwrapper_watch_age_seconds)", "legendFormat": "age"}]
        }
      ]
    }
{{- end }}
