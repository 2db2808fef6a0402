# kustomize's `namespace:` would take these out of Kueue's, and miss the subject. With it, list this
# file under `replacements:` in your own kustomization.
- source: {name: appwrapper-kueue-rolebinding, fieldPath: subjects.0.namespace}
  targets:
  - select: {name: appwrapper-workers-role}
    fieldPaths: [metadata.namespace]
  - select: {name: appwrapper-workers-rolebinding}
    fieldPaths: [metadata.namespace]
- source: {kind: ServiceAccount, name: appwrapper-controller-manager, fieldPath: metadata.namespace}
  targets:
  - select: {name: appwrapper-workers-rolebinding}
    fieldPaths: [subjects.0.namespace]
