- op: add
  path: /metadata/annotations
  value:
    cert-manager.io/inject-ca-from: appwrapper-system/appwrapper-certificate
