apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: appwrapper-issuer
  namespace: appwrapper-system
spec:
  selfSigned: {}
---
# A renewal reaches the webhooks' bundle at once, and the pods up to 90 s later. Both the old
# certificate and the new one must be trusted meanwhile, so they have one long-lived CA.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: appwrapper-ca
  namespace: appwrapper-system
spec:
  isCA: true
  commonName: appwrapper-ca
  secretName: appwrapper-issuing-ca
  duration: 87600h
  issuerRef: {kind: Issuer, name: appwrapper-issuer}
  # With the same key, a renewed CA still vouches for what it signed before.
  privateKey: {rotationPolicy: Never}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: appwrapper-ca-issuer
  namespace: appwrapper-system
spec:
  ca: {secretName: appwrapper-issuing-ca}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: appwrapper-certificate
  namespace: appwrapper-system
spec:
  secretName: appwrapper-issued-cert
  dnsNames:
  - appwrapper-webhook-service.appwrapper-system.svc
  issuerRef: {kind: Issuer, name: appwrapper-ca-issuer}
  commonName: appwrapper
