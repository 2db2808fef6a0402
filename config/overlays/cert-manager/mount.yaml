- op: add
  path: /spec/template/spec/containers/0/args/-
  value: --cert-dir=/certificate
- op: add
  path: /spec/template/spec/containers/0/volumeMounts/-
  value: {name: certificate, mountPath: /certificate, readOnly: true}
- op: add
  path: /spec/template/spec/volumes/-
  value: {name: certificate, secret: {secretName: appwrapper-issued-cert}}
