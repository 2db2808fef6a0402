{{/* Generated from the config's model by `make generate`. */}}
{{- $given := dig "appwrapper" "faultTolerance" dict .Values.config }}
{{- $nanoseconds := dict }}
{{- $start := now }}
{{- range $key, $default := dict "admissionGracePeriod" "1m" "deletionGracePeriod" "10m" "failureGracePeriod" "1m" "gracePeriodCeiling" "24h" "resetPause" "1m30s" "successTTLCeiling" "168h" "warmupGracePeriod" "5m" }}
{{- $value := dig $key $default $given }}
{{- if kindIs "string" $value }}
{{- $value = ((mustDateModify $value $start).Sub $start).Nanoseconds }}
{{- end }}
{{- $_ := set $nanoseconds $key (int64 $value) }}
{{- end }}
{{- range list (list "admissionGracePeriod" "gracePeriodCeiling") (list "warmupGracePeriod" "gracePeriodCeiling") (list "failureGracePeriod" "gracePeriodCeiling") (list "resetPause" "gracePeriodCeiling") (list "deletionGracePeriod" "gracePeriodCeiling") (list "admissionGracePeriod" "warmupGracePeriod") }}
{{- if gt (get $nanoseconds (first .)) (get $nanoseconds (last .)) }}
{{- fail (printf "config.appwrapper.faultTolerance: %s is above %s" (first .) (last .)) }}
{{- end }}
{{- end }}
{{- if eq (get $nanoseconds "successTTLCeiling" | int64) 0 }}
{{- fail "config.appwrapper.faultTolerance: successTTLCeiling must be above 0" }}
{{- end }}
