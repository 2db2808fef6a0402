{{/* Generated from config/ by `make generate`. */}}
{{- if .Values.certManager.enabled }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: appwrapper-issuer
  namespace: "{{ .Release.Namespace }}"
  labels:
    app.kubernetes.io/version: 0.3.0
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: appwrapper-ca
  namespace: "{{ .Release.Namespace }}"
  labels:
    app.kubernetes.io/version: 0.3.0
spec:
  isCA: true
  commonName: appwrapper-ca
  secretName: appwrapper-issuing-ca
  duration: 87600h
  issuerRef:
    kind: Issuer
    name: appwrapper-issuer
  privateKey:
    rotationPolicy: Never
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: appwrapper-ca-issuer
  namespace: "{{ .Release.Namespace }}"
  labels:
    app.kubernetes.io/version: 0.3.0
spec:
  ca:
    secretName: appwrapper-issuing-ca
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: appwrapper-certificate
  namespace: "{{ .Release.Namespace }}"
  labels:
    app.kubernetes.io/version: 0.3.0
spec:
  secretName: appwrapper-issued-cert
  dnsNames:
  - "appwrapper-webhook-service.{{ .Release.Namespace }}.svc"
  issuerRef:
    kind: Issuer
    name: appwrapper-ca-issuer
  commonName: appwrapper
{{- end }}
