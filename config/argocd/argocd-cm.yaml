# A merge patch for Argo CD's ConfigMap argocd-cm.
data:
  resource.customizations.health.workload.codeflare.dev_AppWrapper: |
    local status = obj.status or {}
    local conditions = {}
    for _, condition in ipairs(status.conditions or {}) do
      conditions[condition.type] = condition
    end
    local ready = conditions.Ready
    local outdated = status.observedGeneration and status.observedGeneration ~= obj.metadata.generation
    if ready == nil or outdated then
      return {status = "Progressing", message = "The operator has not seen this version yet."}
    end
    local health = "Progressing"
    if ready.status == "True" then
      health = "Healthy"
    elseif conditions.Stalled then
      health = "Degraded"
    elseif ready.reason == "Held" or ready.reason == "Deactivated" then
      health = "Suspended"
    end
    return {status = health, message = ready.message}
  # Argo CD's default diff does not ask the API server, and so would not see our webhook keep these.
  resource.customizations.ignoreDifferences.workload.codeflare.dev_AppWrapper: |
    jqPathExpressions:
    - .spec.suspend
    - .spec.components[].podSetInfos
