# kustomize does not see a namespace inside a longer string. With `namespace:`, list this file under
# `replacements:` in your own kustomization.
source: {kind: Certificate, name: appwrapper-certificate, fieldPath: metadata.namespace}
targets:
- select: {kind: Certificate, name: appwrapper-certificate}
  fieldPaths: [spec.dnsNames.0]
  options: {delimiter: ".", index: 1}
- select: {name: appwrapper-mutating-webhook-configuration}
  fieldPaths: ["metadata.annotations.[cert-manager.io/inject-ca-from]"]
  options: {delimiter: /, index: 0}
- select: {name: appwrapper-validating-webhook-configuration}
  fieldPaths: ["metadata.annotations.[cert-manager.io/inject-ca-from]"]
  options: {delimiter: /, index: 0}
- select: {name: appwrapper-pod-gang-webhook-configuration}
  fieldPaths: ["metadata.annotations.[cert-manager.io/inject-ca-from]"]
  options: {delimiter: /, index: 0}
